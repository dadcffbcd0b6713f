"""Graphs: reading, splitting, named data sets and the generator. Nothing is imported here, to keep start-up quick."""
