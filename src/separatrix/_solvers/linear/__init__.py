"""Solvers for linear models: a loss summed over rows, plus a penalty on the weights."""
