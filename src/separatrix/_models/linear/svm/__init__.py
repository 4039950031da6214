"""The linear support vector classifier."""
