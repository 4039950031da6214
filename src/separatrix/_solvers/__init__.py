"""Optimisers: arrays in, parameters and a certificate out."""
