"""Layered networks: their passes, losses and curvature."""
