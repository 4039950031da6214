"""The rows of the linear solvers and of least squares, when they come in blocks."""
