"""Hashes of cells and rows. Saved fingerprints depend on them, so they must never change."""

import numpy as np

from separatrix._core.types import Array


def splitmix64(bits: Array, seed: int = 0) -> Array:
    """Return a hash of each 64-bit number."""
    bits = bits.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def float_keys(values: Array) -> Array:
    """Return the 64 bits of each number, with one pattern for all zeros and one for all NaNs."""
    cells = np.asarray(values, np.float64) + 0.0
    cells[np.isnan(cells)] = np.nan
    return np.asarray(cells.view(np.uint64))
