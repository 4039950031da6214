"""Kernel machines: the kernels, the SMO solver, and one folder for each model."""
