"""Ridge regression and ordinary least squares."""
