"""Encoders give a row for each entity and each relation. Any encoder combines with any model."""
