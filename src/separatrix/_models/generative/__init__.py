"""Generative classifiers: Bayes' rule on class densities."""
