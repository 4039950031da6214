"""Pipelines, and the transformers that may come before a model."""
