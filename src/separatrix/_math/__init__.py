"""Pure functions: kernels, losses and duality gaps."""
