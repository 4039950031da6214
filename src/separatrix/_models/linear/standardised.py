"""Standardised rows z = (x − mean) / scale that stay sparse, for the incremental solvers.

A row is held as z = u − m. A mostly zero column keeps its zeros in u, and has its mean in m. With w
= v − β m, the dense update w += c z becomes the sparse v += c u and the scalar β += c.
"""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._numerics.moments import column_moments
from separatrix._numerics.rows import DenseOrCSR, as_rows, shifted
from separatrix._runtime.cached import cached_property
from separatrix._runtime.jit import jit_inner

# A compiled loop returns to Python after reading this many numbers, so that Ctrl-C works.
_SLICE_NUMBERS = 2e7
# The fewest steps in an epoch. With fewer, the check after each epoch would take most of the time.
MIN_EPOCH_STEPS = 4096


class Standardised:
    """The matrix Z = U − 1mᵀ. Given `weights` that sum to 1, it is centred exactly."""

    def __init__(
        self, X: Matrix, mean: Floats, scale: Floats, weights: Floats | None = None
    ) -> None:
        n, d = self.shape = X.shape
        self.scale = np.where(scale > 0, scale, 1.0)
        if sparse.issparse(X):
            origin = np.where(np.bincount(X.indices, minlength=d) > n / 2, mean, 0.0)
            self.U = shifted(X, origin)
            self.U.data /= self.scale[self.U.indices]
        else:
            origin, self.U = mean, shifted(X, mean)
            self.U /= self.scale
        self.row_length = self.U.size / n  # the numbers stored for an average row
        self.m: Floats = (mean - origin) / self.scale if weights is None else weights @ self.U
        self.mean: Floats = origin + self.m * self.scale

    @cached_property
    def rows(self) -> DenseOrCSR:
        return as_rows(self.U)

    @cached_property
    def mean_products(self) -> Floats:
        """uᵀm for each row."""
        return np.asarray(self.U @ self.m)

    def times(self, w: Floats) -> Floats:
        return np.asarray(self.U @ w - self.m @ w)

    def transpose_times(self, r: Floats) -> Floats:
        return np.asarray(r @ self.U - r.sum() * self.m)

    def squared_lengths(self, factors: Floats) -> Floats:
        """Return Σ_j factors_j z_j² for each row."""
        weighted = factors * self.m
        total = (self.U * self.U) @ factors - 2 * (self.U @ weighted) + self.m @ weighted
        return np.asarray(np.maximum(total, 0.0))


def centre_and_spread(X: Matrix, weights: Floats, centred: bool) -> tuple[Floats, Floats]:
    """Return each column's mean, or 0 if not `centred`, and its root mean square about that."""
    mean, deviation = column_moments(X, weights)
    return (mean, deviation) if centred else (np.zeros_like(mean), np.hypot(mean, deviation))


def in_slices(order: Ints, row_length: float) -> list[Ints]:
    """Cut a run of rows into pieces that each take a small part of a second."""
    step = max(int(_SLICE_NUMBERS / (row_length + 10)), 1)
    return [order[start : start + step] for start in range(0, len(order), step)]


def draw_rows(sizes: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Draw `count` rows by systematic sampling, in proportion to `sizes`, and shuffle them."""
    ends = np.cumsum(sizes)
    marks = (np.arange(count) + rng.random()) * (ends[-1] / max(count, 1))
    return rng.permutation(np.searchsorted(ends, np.clip(marks, 5e-324, ends[-1])))


@jit_inner
def row_dot(rows: DenseOrCSR, k: int, v: Floats) -> float:
    total = 0.0
    if len(rows.indptr):
        for at in range(rows.indptr[k], rows.indptr[k + 1]):
            total += rows.data[at] * v[rows.indices[at]]
        return total
    # Four sums, so that each addition need not wait for the last.
    X, d, second, third, fourth = rows.dense, len(v), 0.0, 0.0, 0.0
    for j in range(0, d - 3, 4):
        total += X[k, j] * v[j]
        second += X[k, j + 1] * v[j + 1]
        third += X[k, j + 2] * v[j + 2]
        fourth += X[k, j + 3] * v[j + 3]
    for j in range(d - d % 4, d):
        total += X[k, j] * v[j]
    return (total + second) + (third + fourth)


@jit_inner
def add_row(rows: DenseOrCSR, k: int, factor: float, v: Floats) -> None:
    if len(rows.indptr):
        for at in range(rows.indptr[k], rows.indptr[k + 1]):
            v[rows.indices[at]] += factor * rows.data[at]
    else:
        for j in range(len(v)):
            v[j] += factor * rows.dense[k, j]


@jit_inner
def dot(u: Floats, v: Floats) -> float:
    total = 0.0
    for j in range(len(u)):
        total += u[j] * v[j]
    return total
