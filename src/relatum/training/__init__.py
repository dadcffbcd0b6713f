"""From a graph and settings to trained weights."""
