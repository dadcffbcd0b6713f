"""Filtered ranking of held-out facts, for any `Scorer`."""
