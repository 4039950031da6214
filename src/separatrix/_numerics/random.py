"""A counter-based generator of uniform random numbers, for compiled loops.

A number is a hash of a 64-bit key and a position, so a loop over positions vectorises, and threads
draw the same numbers however the work is shared.
"""

from typing import Any

import numpy as np

from separatrix._runtime.jit import jit_inner

_U32, _U64 = np.uint32, np.uint64


@jit_inner
def key_of(seed: Any, number: Any) -> Any:
    """Derive an independent key from a seed and a stream number, by SplitMix64."""
    z = _U64(seed) + (_U64(number) + _U64(1)) * _U64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> _U64(30))) * _U64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> _U64(27))) * _U64(0x94D049BB133111EB)
    return z ^ (z >> _U64(31))


@jit_inner
def uniform_at(key: Any, position: Any) -> Any:
    """Return a float32 in [0, 1), a multiple of 2⁻²⁴. Positions count modulo 2³²."""
    # Numba widens every result to 64 bits; the casts let LLVM keep eight lanes of 32.
    x = _U32(_U32(position) * _U32(0x9E3779B9) + _U32(key))
    x = _U32(_U32(x ^ (x >> _U32(16))) * _U32(0x21F0AAAD))
    x = _U32(x ^ _U32(key >> _U64(32)))
    x = _U32(_U32(x ^ (x >> _U32(15))) * _U32(0x735A2D97))
    x = _U32(_U32(x ^ (x >> _U32(15))) * _U32(0x846CA68B))
    return np.float32(np.int32(x >> _U32(8))) * np.float32(2.0**-24)
