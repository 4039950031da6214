"""Exact and stochastic training of Boltzmann machines."""
