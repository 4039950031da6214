"""Boltzmann machines, restricted and unrestricted."""
