"""Solvers for multilayer perceptrons."""
