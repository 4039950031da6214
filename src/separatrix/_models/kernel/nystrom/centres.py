"""A kernel and its centres, which is all that the solver sees of either."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from separatrix._core.types import Array, Floats, Matrix
from separatrix._numerics.aligned import aligned_zeros
from separatrix._runtime.threads import parallel_map

_BLOCK_BYTES = 2**21  # A block of kernel values this large stays in cache, and repays its calls.
_BAND = 384  # the rows that a thread takes at a time


class Centres(ABC):
    """Any thread may call any method."""

    X: Matrix  # the m centres
    cost: float  # the estimated nanoseconds for one kernel value in float32
    jitter: float  # δ, as a fraction of the diagonal
    _panels: dict[type, Array]  # the centres as compiled code reads them, made on first use

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_panels": {}}  # A worker packs its own, aligned in its memory.

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @abstractmethod
    def blocks(self, X: Matrix, dtype: type, height: int) -> Iterator[tuple[slice, Array]]:
        """Yield K(X, centres) by blocks of `height` rows, a multiple of 48, in one buffer."""

    def small_blocks(self, X: Matrix, dtype: type) -> Iterator[tuple[slice, Array]]:
        """Yield blocks that stay in the cache, yet repay the reading of all the centres."""
        height = _BLOCK_BYTES // (len(self) * np.dtype(dtype).itemsize)
        return self.blocks(X, dtype, 48 * min(max(height // 48, math.ceil(self.cost / 4)), 20))

    def matrix(self, X: Matrix, dtype: type, threads: int = 1) -> Array:
        """Return K(X, centres)."""
        out: Array = np.empty((X.shape[0], len(self)), dtype)

        def fill(top: int) -> None:
            for rows, K in self.small_blocks(X[top : top + _BAND], dtype):
                out[top:][rows] = K

        parallel_map(fill, range(0, len(out), _BAND), threads)
        return out

    def gram(self, threads: int) -> Floats:
        """Return the centres' own kernel matrix."""
        return self.matrix(self.X, np.float64, threads)

    def product(self, X: Matrix, C: Floats, threads: int) -> Floats:
        """Return K(X, centres) C."""

        def part(top: int) -> Floats:
            blocks = self.small_blocks(X[top : top + _BAND], np.float64)
            return np.vstack([K @ C for _, K in blocks])

        return np.vstack(parallel_map(part, range(0, X.shape[0], _BAND), threads))


def packed(Z: Floats, vector_bytes: int, dtype: type) -> Array:
    """Return a row for each panel: a few rows of Z side by side, with a vector for each column."""
    lanes = vector_bytes // np.dtype(dtype).itemsize
    padded = np.pad(Z, ((0, -len(Z) % lanes), (0, 0))).reshape(-1, lanes, Z.shape[1])
    panels = aligned_zeros((len(padded), Z.shape[1], lanes), dtype)
    panels[:] = padded.transpose(0, 2, 1)
    return panels.reshape(len(panels), -1)
