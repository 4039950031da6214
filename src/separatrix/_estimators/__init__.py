"""Thin scikit-learn classes: check the input, call a solver, warn."""
