"""Kernel ridge regression on a given kernel. With row weights s and centred targets, it is

    minimise Σ s ‖y − f(x)‖² + α tr(Cᵀ(K + δI)C),  where f(x) = K(x, centres) C.

If every row is a centre, δ = 0 and (K + α/s) C = Y. With fewer centres it is Nyström's method, or
the subset of regressors, and a small δ keeps the normal equations positive definite.

Each solver also returns the residuals that some rows would have if each were left out of the fit.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats
from separatrix._models.kernel.learned.kernel import TILE, LearnedKernel, Tile
from separatrix._numerics import cholesky
from separatrix._runtime.background import run_interruptibly
from separatrix._runtime.memory import require_memory
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import parallel_map

JITTER = 1e-4  # δ
TOLERANCE = 1e-6  # on the relative gap
_REFINEMENTS, _REFINED = 8, 1e-6  # the most steps, and the relative residual that ends them
_FLOAT32_ROWS = 700  # With fewer, refining costs as much as float32 saves.
_CHUNK = 8 * TILE
_ADVICE = "Set centres to a smaller number."
_SINGULAR = "The kernel matrix is singular in float64. Bring the sample weights closer together."


class Problem(NamedTuple):
    kernel: LearnedKernel
    X: Floats
    Y: Floats
    weights: Floats
    alpha: float


class Solution(NamedTuple):
    C: Floats
    fitted: Floats  # f at each row
    left_out: Floats  # the leave-one-out residuals of the last rows
    back: Floats | None = None  # K(centres, rows) s (y − f), unless every row is a centre


def solve_exactly(problem: Problem, left_out: int, threads: int, monitor: Monitor) -> Solution:
    """Factor a large matrix in float32, in half the time, and refine the solution in float64."""
    kernel, X, Y, weights, alpha = problem
    n, noise = len(X), np.minimum(alpha / weights, 1e30)[:, None]
    require_memory(2 * n * n, f"The kernel matrix of {n:,} rows", _ADVICE)
    tiles = kernel.tiles(X)
    pairs = [(a, b) for k, a in enumerate(tiles) for b in tiles[: k + 1]]
    blocks = parallel_map(lambda pair: kernel.block(*pair), pairs, threads)
    size = float(abs(Y).max()) or 1.0

    def product(C: Floats) -> Floats:
        F = np.zeros(C.shape)
        for (a, b), K in zip(pairs, blocks, strict=True):
            F[a.rows] += K @ C[b.rows]
            if a is not b:
                F[b.rows] += K.T @ C[a.rows]
        return F

    for dtype in (np.float32, np.float64) if n > _FLOAT32_ROWS else (np.float64,):
        monitor.check()
        L: Array = np.zeros((n, n), dtype)
        for (a, b), K in zip(pairs, blocks, strict=True):
            L[a.rows, b.rows] = K
        L.flat[:: n + 1] += noise[:, 0]
        if not _factor(L):
            continue
        C, residual = np.zeros(Y.shape), Y
        for _ in range(_REFINEMENTS):
            C += _solve(L, (residual / size).astype(dtype)).astype(float) * size
            residual = Y - (fitted := product(C)) - noise * C
            if is_refined := abs(residual).max() <= _REFINED * size:
                break
        if is_refined or dtype is np.float64:
            # Row k's residual is c_k / (A⁻¹)_kk. For the last rows that needs only a corner of L.
            corner = cholesky.inverse_of_factor(L[n - left_out :, n - left_out :])
            diagonal = np.einsum("ij,ij->j", corner, corner)[:, None]
            return Solution(C, fitted, C[n - left_out :] / diagonal)
    raise DataError(_SINGULAR)


def solve_on_centres(
    problem: Problem, m: int, left_out: int, threads: int, monitor: Monitor
) -> Solution:
    """The first m rows are the centres. When time is up, the rows not yet summed are ignored."""
    kernel, X, Y, weights, alpha = problem
    require_memory(m * (m + 3 * _CHUNK), f"A kernel on {m:,} centres", _ADVICE)
    n, basis, roots = len(X), kernel.tiles(X[:m]), np.sqrt(weights)[:, None]

    def features(rows: slice) -> Floats:
        """Return √s K(x, centres)."""
        tiles, B = kernel.tiles(X[rows]), np.empty((len(X[rows]), m))

        def fill(b: Tile) -> None:
            for a in tiles:
                np.multiply(kernel.block(a, b), roots[rows][a.rows], out=B[a.rows, b.rows])

        parallel_map(fill, basis, threads)
        return B

    def add_rows(B: Floats) -> None:
        # Each band of H is summed by one thread, so their number does not change the result.
        def add(a: Tile) -> None:
            H[a.rows, : a.rows.stop] += B[:, a.rows].T @ B[:, : a.rows.stop]

        parallel_map(add, basis[::-1], threads)

    H, right = np.zeros((m, m)), np.zeros((m, Y.shape[1]))
    for k, a in enumerate(basis):
        for b in basis[: k + 1]:
            H[a.rows, b.rows] = alpha * kernel.block(a, b)
    H.flat[:: m + 1] += alpha * JITTER
    for stop in range(n, 0, -_CHUNK):
        rows = slice(max(stop - _CHUNK, 0), stop)
        add_rows(B := features(rows))
        right += B.T @ (roots[rows] * Y[rows])
        monitor.advance(len(B) / n / 2)
        if monitor.out_of_time():
            break
    if not _factor(H):
        raise DataError(_SINGULAR)
    C = _solve(H, right)
    for is_last in (False, True):
        fitted = kernel.product(X, X[:m], C, threads)
        residuals = Y - fitted
        back = kernel.product(X[:m], X, weights[:, None] * residuals, threads)
        descent = back - alpha * (fitted[:m] + JITTER * C)
        # The normal equations lose digits. If that would show in the gap, refine the solution once.
        allowed = TOLERANCE * alpha * JITTER * np.sum((roots * residuals) ** 2)
        if is_last or np.sum(descent**2) <= allowed or monitor.out_of_time():
            break
        C += _solve(H, descent)
    residuals = residuals[n - left_out :]
    if left_out:
        B = linalg.solve_triangular(H, features(slice(n - left_out, n)).T, lower=True)
        leverages = np.einsum("ij,ij->j", B, B)[:, None]
        residuals /= np.maximum(1 - leverages, 1e-9)
    return Solution(C, fitted, residuals, back)


def _factor(A: Array) -> bool:
    return run_interruptibly(len(A), lambda: cholesky.factor(A))


def _solve(L: Array, B: Array) -> Array:
    return np.asarray(linalg.cho_solve((L.T, False), B, check_finite=False))
