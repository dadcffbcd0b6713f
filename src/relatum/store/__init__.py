"""Saved models: folders of JSON, safetensors and Parquet that are replaced whole or not at all."""
