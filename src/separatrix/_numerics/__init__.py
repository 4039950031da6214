"""Numerical routines that several model families share."""
