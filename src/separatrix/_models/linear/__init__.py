"""Linear models, with one folder each, and the solvers that they share."""
