"""The problem of `pair`, for many pairs of small classes in one compiled call.

Steering a small problem from Python costs more than solving it. Here each pair's whole kernel
matrix is put together in float64, from blocks that the pairs share, and SMO alone is tried on it.
A pair that this does not settle is left to `pair`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.kernel.kernels import kernel_matrix
from separatrix._models.kernel.smo.duality import Duality, certify, intercept_of, measures
from separatrix._models.kernel.smo.resources import Resources
from separatrix._models.kernel.smo.solver import EXACT, PairSolution
from separatrix._models.kernel.smo.subproblem import smo
from separatrix._models.kernel.smo.working_set import WHOLE
from separatrix._models.kernel.tiles import LINEAR
from separatrix._numerics.pointers import window
from separatrix._runtime.jit import jit_bare, jit_inline
from separatrix._runtime.threads import parallel_map

# The rows of a small class; the kernel values of all classes' own blocks, and of one call's others.
_SMALL, _OWN_VALUES, _CALL_VALUES = 256, 2**22, 2**17
# A sound problem takes fewer steps than this for each row.
_STEPS_A_ROW = 60


class _Goal(NamedTuple):
    tol: float
    small_tol: float  # for a pair of up to WHOLE rows
    max_steps: int
    needs_gap: bool


class _Classes(NamedTuple):
    """Small classes, end to end."""

    starts: Ints
    own_starts: Ints
    own: Floats  # each class's kernel matrix
    U: Floats
    magnitudes: Floats  # times their roundings


def solve_small_pairs(
    resources: Resources, places: list[Ints], bounds: list[Floats], factors: Sequence[float]
) -> dict[tuple[int, int], list[PairSolution]]:
    """Return the pairs that are settled at every factor, given each class's rows and bounds."""
    space, settings = resources.space, resources.settings
    convex = space.kernel.is_positive_semidefinite
    small = [c for c, rows in enumerate(places) if len(rows) <= _SMALL]
    sizes = np.array([len(places[c]) for c in small], np.int64)
    if len(small) < 2 or convex is None or np.isinf(bounds[0][0]) or sizes @ sizes > _OWN_VALUES:
        return {}

    def kernel(rows: Ints, columns: Ints) -> Floats:
        return kernel_matrix(space.formula, space.rows, rows, space.rows, columns)

    index = np.concatenate([places[c] for c in small])
    classes = _Classes(
        starts=np.append(0, np.cumsum(sizes)),
        own_starts=np.append(0, np.cumsum(sizes**2)),
        own=np.concatenate([kernel(places[c], places[c]).ravel() for c in small]),
        U=np.concatenate([bounds[c] for c in small]),
        magnitudes=resources.magnitudes[index] * resources.roundings[index],
    )
    tol, needs_gap, starts = settings.tol, convex and not settings.trial, classes.starts
    most = 2**62 if settings.max_iter is None else settings.max_iter
    goal = _Goal(tol, min(tol, EXACT) if needs_gap else tol, most, needs_gap)

    def solve(call: tuple[int, int, int]) -> dict[tuple[int, int], list[PairSolution]]:
        i, first, stop = call
        if resources.monitor.out_of_time():
            return {}
        mine, theirs = index[starts[i] : starts[i + 1]], index[starts[first] : starts[stop]]
        size = len(mine) + sizes[first:stop].max()
        beta = np.zeros((stop - first, len(factors), size))
        # Whether it is settled, the steps, the intercept, and a `Duality`.
        outcomes = np.zeros((stop - first, len(factors), 9))
        memory = np.empty((size, size)), np.empty(9 * size)
        given = classes, i, first, kernel(mine, theirs), np.array(factors, float), goal
        _solve_all(*given, *memory, beta, outcomes)
        settled = {}
        for j, betas, path in zip(range(first, stop), beta, outcomes.tolist(), strict=True):
            if path[-1][0]:
                n = len(mine) + sizes[j]
                found = [_solution(b[:n], o, convex, tol) for b, o in zip(betas, path, strict=True)]
                if space.formula.kind == LINEAR:
                    X = space.rows.matrix()[np.concatenate([mine, places[small[j]]])]
                    found = [one._replace(weights=X.T @ one.beta) for one in found]
                settled[small[i], small[j]] = found
        return settled

    threads = settings.threads if len(index) > 500 else 1
    parts = parallel_map(solve, list(_calls(starts)), threads, resources.monitor.cancel)
    return {pair: path for part in parts for pair, path in part.items()}


def _calls(starts: Ints) -> Iterator[tuple[int, int, int]]:
    """Yield a class, and the ends of a run of later classes to pair it with."""
    count = len(starts) - 1
    for i in range(count - 1):
        first, rows = i + 1, _CALL_VALUES // max(starts[i + 1] - starts[i], 64)
        while first < count:
            stop = max(int(np.searchsorted(starts, starts[first] + rows, "right")) - 1, first + 1)
            yield i, first, stop
            first = stop


def _solution(beta: Floats, outcome: list[float], convex: bool, tol: float) -> PairSolution:
    steps, duality = int(outcome[1]), Duality(*outcome[3:])
    history = [(0, 1.0), (steps, duality.gap)]
    return PairSolution(beta, outcome[2], None, certify(duality, convex, tol, steps), None, history)


@jit_inline
def _fill(K: Floats, classes: _Classes, i: int, j: int, cross: Floats, left: int) -> None:
    """Put together the kernel matrix of classes i and j. Those of j start at column `left`."""
    p, q = classes.starts[i + 1] - classes.starts[i], classes.starts[j + 1] - classes.starts[j]
    for a in range(p):
        own = window(classes.own, classes.own_starts[i] + a * p, p)
        for b in range(p):
            K[a, b] = own[b]
        for b in range(q):
            K[a, p + b] = K[p + b, a] = cross[a, left + b]
    for a in range(q):
        own = window(classes.own, classes.own_starts[j] + a * q, q)
        for b in range(q):
            K[p + a, p + b] = own[b]


@jit_bare
def _solve_all(
    classes: _Classes,
    i: int,
    first: int,
    cross: Floats,
    factors: Floats,
    goal: _Goal,
    K: Floats,
    memory: Floats,
    betas: Floats,
    outcomes: Floats,
) -> None:
    starts = classes.starts
    for pair in range(len(betas)):
        j, p = first + pair, starts[i + 1] - starts[i]
        n = p + starts[j + 1] - starts[j]
        _fill(K, classes, i, j, cross, starts[j] - starts[first])
        y, U, g = window(memory, 0, n), window(memory, n, n), window(memory, 2 * n, n)
        lo, hi = window(memory, 3 * n, n), window(memory, 4 * n, n)
        local, tol = window(memory, 5 * n, 4 * n), goal.small_tol if n <= WHOLE else goal.tol
        most = goal.max_steps if goal.max_steps < _STEPS_A_ROW * n else _STEPS_A_ROW * n
        for f in range(len(factors)):
            beta, magnitude = window(betas, (pair * len(factors) + f) * betas.shape[2], n), 0.0
            for a in range(n):
                row = starts[i] + a if a < p else starts[j] + a - p
                y[a], U[a] = 1.0 if a < p else -1.0, classes.U[row] * factors[f]
                lo[a], hi[a] = 0.0 if a < p else -U[a], U[a] if a < p else 0.0
                g[a], beta[a] = g[a] if f else y[a], betas[pair, f - 1, a] if f else 0.0
                magnitude = max(magnitude, classes.magnitudes[row])
            steps, target = 0, 0.9 * tol
            while True:
                taken = smo(K, lo, hi, beta, g, local, target, 0.0, most - steps)
                # The claim rests on scores computed afresh, and on their rounding error.
                steps, squares, charges = steps + taken, 0.0, 0.0
                for a in range(n):
                    g[a] = y[a]
                for a in range(n):
                    if beta[a] != 0:
                        weight, values = beta[a], window(K, a * K.shape[1], n)
                        squares, charges = squares + weight * weight, charges + U[a]
                        for b in range(n):
                            g[b] -= weight * values[b]
                noise, intercept = 2.0**-52 * magnitude * squares**0.5, intercept_of(y, U, beta, g)
                # A literal False for `hard` would have `measures` compiled a second time.
                found = measures(y, U, beta, g, intercept, n < 0, -1.0, 0.0)
                objective, gap, residual = found[0], found[2] * goal.needs_gap, found[3]
                if gap <= 0.95 * goal.tol or taken == 0 or steps >= most:
                    break
                target = min(target, residual) * max(0.5 * goal.tol * (1 - gap) / gap, 1e-3)
            exact = residual <= tol or residual <= 10 * noise
            clear = noise * charges <= 0.01 * goal.tol * abs(objective)
            if not (exact and clear and max(residual, noise, gap) <= 0.95 * goal.tol):
                break
            outcome = window(outcomes, (pair * len(factors) + f) * 9, 9)
            outcome[0], outcome[1], outcome[2] = 1, steps, intercept
            for k in range(6):
                outcome[3 + k] = max(residual, noise) if k == 3 else found[k]
