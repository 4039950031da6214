"""Minimum-norm least squares."""
