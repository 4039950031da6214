"""Least squares with an L1 or elastic-net penalty."""
