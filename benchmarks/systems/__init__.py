"""One module for each system, with a function for each task that it is measured on."""
