"""Errors, the certificate, array types and paths, which every layer uses."""
