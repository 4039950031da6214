"""Solvers for layered networks."""
