"""Sequential minimal optimisation (SMO), with working sets and a kernel cache."""
