"""Centred, scaled rows z = (x − mean) / scale that stay sparse, and compiled steps along them.

A row is held as z = u − m. Columns that are mostly zero keep their zeros in u and their mean in
m, so a step w += c z splits into v += c u and β += c, with w = v − β m.
"""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._numerics.moments import column_moments
from separatrix._numerics.rows import Rows, as_rows, shifted
from separatrix._runtime.cached import cached_property
from separatrix._runtime.jit import jit_inner

# Numbers that a compiled loop may touch before it returns to Python to hear Ctrl-C.
_SLICE_NUMBERS = 2e7
# The fewest steps in an epoch of drawn rows. Fewer would spend their time being measured.
LEAST_EPOCH = 4096


class Standardised:
    """The matrix Z = U − 1mᵀ. Given rows' `shares`, the mean is made exact for them."""

    def __init__(
        self, X: Matrix, mean: Floats, scale: Floats, shares: Floats | None = None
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
        self.m: Floats = (mean - origin) / self.scale if shares is None else shares @ self.U
        self.mean: Floats = origin + self.m * self.scale

    @cached_property
    def rows(self) -> Rows:
        return as_rows(self.U)

    @cached_property
    def overlaps(self) -> Floats:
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
    """Return `count` rows in random order, each as often as its size asks, to within one."""
    ends = np.cumsum(sizes)
    marks = (np.arange(count) + rng.random()) * (ends[-1] / max(count, 1))
    return rng.permutation(np.searchsorted(ends, np.clip(marks, 5e-324, ends[-1])))


@jit_inner
def row_dot(rows: Rows, k: int, v: Floats) -> float:
    total = 0.0
    if len(rows.starts):
        for at in range(rows.starts[k], rows.starts[k + 1]):
            total += rows.values[at] * v[rows.columns[at]]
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
def add_row(rows: Rows, k: int, factor: float, v: Floats) -> None:
    if len(rows.starts):
        for at in range(rows.starts[k], rows.starts[k + 1]):
            v[rows.columns[at]] += factor * rows.values[at]
    else:
        for j in range(len(v)):
            v[j] += factor * rows.dense[k, j]


@jit_inner
def dot(u: Floats, v: Floats) -> float:
    total = 0.0
    for j in range(len(u)):
        total += u[j] * v[j]
    return total
