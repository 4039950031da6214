"""A Cholesky solve for compiled code. Unlike LAPACK's, it accepts a singular matrix."""

import numpy as np

from separatrix._core.types import Floats
from separatrix._numerics.reassociate import plus
from separatrix._runtime.jit import jit_inner

# A pivot below this fraction of its diagonal entry is rounding error, and is raised to it.
_MIN_PIVOT = 1e-13


def factor_cost(size: int) -> float:
    """Return the estimated nanoseconds that `solve_in_place` takes."""
    return size**3 / 25


@jit_inner
def solve_in_place(A: Floats) -> None:
    """Replace b by H⁻¹b, where A has the lower triangle of H and then b as its last row.

    H is replaced by its Cholesky factor L. The same elimination turns b into L⁻¹b.
    """
    size = A.shape[1]
    for j in range(size):
        row, pivot = A[j], 0.0
        for p in range(j):
            pivot = plus(pivot, row[p] * row[p])
        row[j] = np.sqrt(max(row[j] - pivot, _MIN_PIVOT * row[j], 1e-300))
        factor, rest = 1 / row[j], j + 1 + (size - j) % 4
        for i in range(j + 1, rest):
            a = 0.0
            for p in range(j):
                a = plus(a, row[p] * A[i, p])
            A[i, j] = (A[i, j] - a) * factor
        for i in range(rest, size, 4):  # Four rows share each load of `row`.
            a = b = c = d = 0.0
            for p in range(j):
                a, b = plus(a, row[p] * A[i, p]), plus(b, row[p] * A[i + 1, p])
                c, d = plus(c, row[p] * A[i + 2, p]), plus(d, row[p] * A[i + 3, p])
            A[i, j], A[i + 1, j] = (A[i, j] - a) * factor, (A[i + 1, j] - b) * factor
            A[i + 2, j], A[i + 3, j] = (A[i + 2, j] - c) * factor, (A[i + 3, j] - d) * factor
    x = A[size]
    for j in range(size - 1, -1, -1):
        x[j] = found = x[j] / A[j, j]
        for p in range(j):
            x[p] -= found * A[j, p]
