"""Poisson and gamma regression, with a log link."""
