"""The energies, conditionals and normalising constants of Boltzmann machines."""
