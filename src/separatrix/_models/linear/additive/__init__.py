"""Additive models: a curve for each column, summed."""
