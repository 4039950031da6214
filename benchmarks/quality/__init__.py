"""Quality recomputed in plain NumPy, sharing no code with any library that is measured."""
