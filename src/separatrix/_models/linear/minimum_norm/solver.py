"""The shortest v among the minimisers of Σ s (t − vᵀz)², with multipliers λ such that v = Zᵀλ.

The direct routes factor the smaller side of Z, and refine. The iterative ones start at v = 0 and
only ever add rows, so they cannot leave the row space, in which there is just one minimiser.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import linalg

from separatrix._core.certificate import Certificate, Limit
from separatrix._core.types import Floats, Ints
from separatrix._models.linear.minimum_norm.problem import LARGEST_FACTOR, ShortestSolution
from separatrix._models.linear.standardised import (
    LEAST_EPOCH,
    add_row,
    dot,
    draw_rows,
    in_slices,
    row_dot,
)
from separatrix._numerics.rows import Rows
from separatrix._runtime.jit import jit
from separatrix._runtime.monitor import Monitor

# Digits are cheap for the direct routes, so they go well beyond the tolerance.
_AIM = 1e-13
_REFINEMENTS = 4
_CONJUGATE_STEPS = 20
# The share of a row's own error that one step removes.
_RELAXATION = 0.5

_Iterates = Iterator[tuple[Floats, Floats]]


class ShortestFit(NamedTuple):
    coef: Floats
    intercept: float
    multipliers: Floats
    certificate: Certificate
    limit: Limit | None
    history: Floats


def solve_minimum_norm(
    problem: ShortestSolution,
    rng: np.random.Generator | None,
    tol: float,
    max_iter: int,
    monitor: Monitor,
) -> ShortestFit:
    """Solve directly, or by incremental steps if there is an `rng` to draw rows with."""
    aim = min(tol, _AIM) if rng is None else tol
    if len(problem.live) == 0:
        iterates = iter([_zeros(problem)])
    elif rng is not None:
        iterates = _by_steps(problem, rng, monitor)
    else:
        iterates = _by_factor(problem) if problem.is_factored else _conjugate(problem, monitor)
    gauge, history, least = monitor.gauge(1.0, tol), [], np.inf
    limit: Limit = "rounding"
    for step, (v, multipliers) in enumerate(iterates, 1):
        found = problem.parameters(v, multipliers)
        reached = problem.certify(*found, tol)
        error = max(reached.residual, reached.gap or 0.0)
        history.append((step, error if np.isfinite(error) else 1.0))
        gauge.report(history[-1][1])
        if step == 1 or error < least or rng is not None:
            best, certificate, least = found, reached, error
        # A refinement that gains nothing shows that a sound answer is as good as it will get.
        if error <= aim or (problem.is_factored and least < error and least <= tol):
            break
        if monitor.out_of_time() or step == max_iter:
            limit = "max_iter" if step == max_iter else "max_time"
            break
    gauge.finish()
    certificate = replace(certificate, iterations=len(history), seconds=monitor.seconds)
    stopped = certificate.status == "stopped"
    return ShortestFit(*best, certificate, limit if stopped else None, np.array(history))


def _zeros(problem: ShortestSolution) -> tuple[Floats, Floats]:
    n, d = problem.Z.shape
    return np.zeros(d), np.zeros(n)


def _by_factor(problem: ShortestSolution) -> _Iterates:
    if problem.is_wide:
        yield from _by_rows(problem)
    # Among the rows, a column far smaller than the others is lost in rounding.
    if not problem.is_wide or (len(problem.live) <= LARGEST_FACTOR and problem.norms.min() < 1e-3):
        yield from _by_columns(problem)


def _by_rows(problem: ShortestSolution) -> _Iterates:
    """Yield Zᵀ(Z Zᵀ)⁺t, and refinements."""
    T = problem.row_factor(np.ones(len(problem.live))).basis
    Z, root, (v, multipliers) = problem.Z, problem.root, _zeros(problem)
    for _ in range(_REFINEMENTS):
        change = root * (T @ (T.T @ (root * (problem.t - Z.times(v)))))
        v, multipliers = v + Z.transpose_times(change), multipliers + change
        yield v, multipliers


def _by_columns(problem: ShortestSolution) -> _Iterates:
    """Yield a least-squares solution less its part in the null space, and refinements."""
    (T, null), Z, live, norms = problem.column_factor, problem.Z, problem.live, problem.norms
    # Rounding in the entries of small columns would be magnified by the change of units.
    Q = _orthonormal(np.where(np.abs(null) > 1e-14, null, 0.0) / norms[:, None])
    v, multipliers = _zeros(problem)
    for _ in range(_REFINEMENTS):
        v[live] += T @ (T.T @ problem.slopes(problem.t - Z.times(v))) / norms
        v[live] -= Q @ (Q.T @ v[live])
        multipliers = multipliers + problem.multipliers_for(v - Z.transpose_times(multipliers))
        yield v, multipliers


def _orthonormal(A: Floats) -> Floats:
    """Return a basis of A's columns. Sorting and pivoting keep its small rows accurate."""
    order = np.argsort(-np.abs(A).max(axis=1, initial=0))
    Q = linalg.qr(A[order], mode="economic", pivoting=True, check_finite=False)[0]
    return np.asarray(Q[np.argsort(order)])


def _conjugate(problem: ShortestSolution, monitor: Monitor) -> _Iterates:
    """Yield iterates of conjugate gradients (CGLS), with each direction as a sum of rows too."""
    Z, shares, r = problem.Z, problem.shares, problem.t.copy()
    (v, multipliers), (direction, preprocessor), before = _zeros(problem), _zeros(problem), 1.0
    for step in count(1):
        gradient = Z.transpose_times(shares * r)
        slope = float(gradient @ gradient)
        if not slope > 1e-26 * (shares @ r**2) + 1e-32:  # Steps along mere rounding go astray.
            break
        direction = gradient + slope / before * direction
        preprocessor = shares * r + slope / before * preprocessor
        image, before = Z.times(direction), slope
        length = slope / (shares @ image**2)
        v, multipliers = v + length * direction, multipliers + length * preprocessor
        r -= length * image
        if step % _CONJUGATE_STEPS == 0 or monitor.out_of_time():
            yield v, multipliers
    yield v, multipliers


def _by_steps(problem: ShortestSolution, rng: np.random.Generator, monitor: Monitor) -> _Iterates:
    """Yield the result of each epoch of steps on single rows.

    Where Z v = t has no solution, rows pull against each other for ever, and plain steps would
    have to decay. Here each row's pull at the start of the epoch is replaced by the mean pull
    (SVRG). What noise is left vanishes at the solution, so the step can stay constant.
    """
    Z, shares, (v, multipliers) = problem.Z, problem.shares, _zeros(problem)
    lengths = Z.squared_lengths(np.ones(len(v)))
    sizes = shares * lengths
    while True:
        pull = shares * (problem.t - Z.times(v)) * (_RELAXATION / sizes.sum())
        drift = Z.transpose_times(pull)
        drift_scores, change = Z.times(drift), np.zeros(len(v))
        for part in in_slices(draw_rows(sizes, max(len(sizes), LEAST_EPOCH), rng), Z.row_length):
            _visit(Z.rows, Z.m, Z.overlaps, lengths, drift_scores, part, change, multipliers)
            change += len(part) * drift
            multipliers += len(part) * pull
            if monitor.out_of_time():
                break
        v = v + change
        yield v, problem.shortened(multipliers)


@jit
def _visit(
    rows: Rows,
    m: Floats,
    overlaps: Floats,
    lengths: Floats,
    drift_scores: Floats,
    order: Ints,
    change: Floats,
    multipliers: Floats,
) -> None:
    """Step on the rows in `order`. The drift is counted in the scores, but not added."""
    beta, m_w, m_m = 0.0, dot(m, change), dot(m, m)
    for done, k in enumerate(order):
        score = row_dot(rows, k, change) - beta * overlaps[k] - m_w + done * drift_scores[k]
        step = -_RELAXATION * score / lengths[k]
        add_row(rows, k, step, change)
        multipliers[k] += step
        beta += step
        m_w += step * (overlaps[k] - m_m)
    for j in range(len(m)):
        change[j] -= beta * m[j]
