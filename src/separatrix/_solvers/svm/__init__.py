"""The kernel SVM solver, from one pair of multipliers up to many classes."""
