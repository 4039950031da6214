"""The linear solvers on rows that come in blocks."""
