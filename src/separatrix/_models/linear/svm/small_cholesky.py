"""A positive semidefinite system solved inside compiled code, where LAPACK could only raise."""

import numpy as np

from separatrix._core.types import Floats
from separatrix._numerics.reassociate import plus
from separatrix._runtime.jit import jit_inner

# The share of its diagonal entry below which a pivot is rounding error, and is raised.
_LEAST_PIVOT = 1e-13


def factor_cost(size: int) -> float:
    """Return the rough nanoseconds that `solve_in_place` takes."""
    return size**3 / 25


@jit_inner
def solve_in_place(A: Floats) -> None:
    """Replace b by H⁻¹b, where A has the lower triangle of H and then b as its last line.

    H is replaced by its Cholesky factor L. The same elimination turns b into L⁻¹b.
    """
    size = A.shape[1]
    for j in range(size):
        own, pivot = A[j], 0.0
        for p in range(j):
            pivot = plus(pivot, own[p] * own[p])
        own[j] = np.sqrt(max(own[j] - pivot, _LEAST_PIVOT * own[j], 1e-300))
        factor, rest = 1 / own[j], j + 1 + (size - j) % 4
        for i in range(j + 1, rest):
            a = 0.0
            for p in range(j):
                a = plus(a, own[p] * A[i, p])
            A[i, j] = (A[i, j] - a) * factor
        for i in range(rest, size, 4):  # Four lines share each load of `own`.
            a = b = c = d = 0.0
            for p in range(j):
                a, b = plus(a, own[p] * A[i, p]), plus(b, own[p] * A[i + 1, p])
                c, d = plus(c, own[p] * A[i + 2, p]), plus(d, own[p] * A[i + 3, p])
            A[i, j], A[i + 1, j] = (A[i, j] - a) * factor, (A[i + 1, j] - b) * factor
            A[i + 2, j], A[i + 3, j] = (A[i + 2, j] - c) * factor, (A[i + 3, j] - d) * factor
    x = A[size]
    for j in range(size - 1, -1, -1):
        x[j] = found = x[j] / A[j, j]
        for p in range(j):
            x[p] -= found * A[j, p]
