"""Approximate inverses of H + diag(l2), from the cheapest to the exact one."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from separatrix._core.types import Floats
from separatrix._models.linear.newton.row_sums import RowSums, Size

Inverse = Callable[[Floats], Floats]

# The largest Hessian that is factored. It takes 134 MB and under a second.
MAX_HESSIAN = 4096
_MAX_BLOCK_NUMBERS = 2**26
_ROWS_PER_COLUMN = 10
_MIN_SAMPLE = 400


class Preconditioner(NamedTuple):
    build: Callable[[RowSums, Floats, bool], Inverse]  # takes l2 and use_float32
    cost: float  # estimated nanoseconds
    cost_per_row: float = 0.0  # above zero only for the exact Hessian

    @property
    def exact(self) -> bool:
        return self.cost_per_row > 0


def preconditioners(size: Size) -> list[Preconditioner]:
    """Return those that fit in memory and cost less than any more accurate one, in order."""
    n, m, width = size.rows, size.scores, size.width
    sample, pairs = max(_ROWS_PER_COLUMN * width, _MIN_SAMPLE), max(m * (m - 1) // 2, 1)
    sampled = m * min(sample, n) * size.gram_cost

    def whole(rows: float) -> Callable[[RowSums, Floats, bool], Inverse]:
        return lambda sums, l2, use_float32: _full_inverse(sums.hessian(rows, use_float32), l2)

    def blocks(sums: RowSums, l2: Floats, use_float32: bool) -> Inverse:
        inverses = [factored(block, l2) for block in sums.hessian_blocks(sample / 3, use_float32)]
        return lambda r: np.array([inverse(r[c]) for c, inverse in enumerate(inverses)])

    found = [Preconditioner(_jacobi, 2 * size.product_cost)]
    if m > 1 and width <= MAX_HESSIAN and m * width**2 <= _MAX_BLOCK_NUMBERS:
        found.append(
            Preconditioner(blocks, sampled / 3 + m * (_factor_cost(width) / 2 + 3 * n + 3e4))
        )
    if m * width <= MAX_HESSIAN:
        fixed = _factor_cost(m * width) + pairs * (1.5 * n + 1.5e4)
        per_row = pairs * size.gram_cost + 1
        if size.joint_cost < math.inf:
            fixed, per_row = _factor_cost(m * width) + 5e4, size.joint_cost
            sampled = min(m * sample / 2, n) * per_row + n * (2 * m + 5)
        exact = Preconditioner(whole(math.inf), fixed + n * per_row, per_row)
        if fixed + sampled + 4 * size.product_cost < exact.cost:
            found.append(Preconditioner(whole(sample), fixed + sampled))
        found.append(exact)
    return [
        p for k, p in enumerate(found) if all(p.cost < better.cost for better in found[k + 1 :])
    ]


def _factor_cost(size: int) -> float:
    return size**3 / 80 + 5.0 * size**2


def factored(H: Floats, l2: Floats) -> Inverse:
    """Return v → (H + diag(l2))⁻¹v by a Cholesky factorisation, in H's precision.

    H may be singular, or indefinite by rounding. A growing jitter is added to its scaled diagonal
    until the factorisation succeeds.
    """
    diagonal = H.diagonal() + l2
    unit = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    factor = np.minimum(unit, np.sqrt(np.finfo(H.dtype).max)).astype(H.dtype)
    potrf, trsv = get_lapack_funcs("potrf", (H,)), get_blas_funcs("trsv", (H,))
    jitter = 16 * float(np.finfo(H.dtype).eps)
    while jitter < 1e3:
        scaled = H * factor
        scaled *= factor[:, None]
        scaled.flat[:: len(H) + 1] = 1 + jitter
        L, failed = potrf(scaled.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            break
        jitter *= 100
    else:
        return lambda v: unit * unit * v

    def inverse(v: Floats) -> Floats:
        v = unit * v
        size = np.abs(v).max() or 1.0
        half = trsv(L, v / size, lower=True)
        return np.asarray(trsv(L, half, lower=True, trans=1) * (size * unit))

    return inverse


def _full_inverse(H: Floats, l2: Floats) -> Inverse:
    inverse = factored(H, np.tile(l2, len(H) // len(l2)))
    return lambda r: inverse(r.ravel()).reshape(r.shape)


def _jacobi(sums: RowSums, l2: Floats, use_float32: bool) -> Inverse:
    """Return the Jacobi preconditioner, for columns centred with the curvature as weights."""
    squares, totals = sums.hessian_diagonal()
    means = np.zeros_like(totals)
    if sums.size.intercept:
        np.divide(totals[:, :-1], totals[:, -1:], out=means[:, :-1], where=totals[:, -1:] > 0)
    diagonal = np.maximum(squares - means * totals, 1e-8 * squares) + l2
    diagonal[diagonal <= 0] = 1.0

    def inverse(r: Floats) -> Floats:
        x = (r - means * r[:, -1:]) / diagonal
        x[:, -1] -= np.einsum("ij,ij->i", means, x)
        return np.asarray(x)

    return inverse
