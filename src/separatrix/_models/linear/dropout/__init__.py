"""Linear regression under dropout."""
