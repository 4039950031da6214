"""Kernel ridge on a metric that is learned from the data."""
