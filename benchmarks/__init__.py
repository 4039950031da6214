"""Separatrix beside its peers. `python -m benchmarks --help` says how to run it."""


class Unavailable(Exception):
    """A data set or a library cannot be had here. The message is the reason for skipping it."""
