"""Many classes: one two-class SVM for each pair, on as many threads as there are.

Classes are numbered here by first appearance, so that their names cannot affect the result.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from operator import call
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.certificate import Certificate, Limit
from separatrix._core.errors import NotSeparableError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.kernel.kernels import FeatureSpace, Kernel
from separatrix._models.kernel.smo.resources import Resources, Settings
from separatrix._models.kernel.smo.solver import History, PairSolution, solve_pair
from separatrix._models.kernel.svc.duplicates import Twins
from separatrix._models.kernel.svc.small_pairs import solve_small_pairs
from separatrix._numerics.rows import in_layout, is_mostly_zero
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import parallel_map


class PairFit(NamedTuple):
    """The SVM of classes `first` < `second`. Positive scores favour the first."""

    first: int
    second: int
    support: Ints  # rows of X
    beta: Floats
    intercept: float
    weights: Matrix | None  # one row, for the linear kernel
    certificate: Certificate
    limit: Limit | None
    history: History


def solve_one_vs_one(
    kernel: Kernel,
    X: Matrix,
    members: list[Ints],
    U: Floats,
    settings: Settings,
    monitor: Monitor,
    share: float = 1.0,
    factors: Sequence[float] = (1.0,),
) -> list[list[PairFit]]:
    """Solve every pair, given the rows of each class, under U times each of the rising `factors`.

    `share` is this job's part of the progress bar.
    """
    # Each of these reads all the data, so a large matrix gives each a thread.
    chores: list[Callable[[], Any]] = [
        partial(Twins, X, members, U, comparable=kernel.name != "precomputed"),
        partial(in_layout, X, kernel.name != "precomputed" and is_mostly_zero(X)),
    ]
    twins, laid = parallel_map(call, chores, settings.threads if X.size > 10**6 else 1)
    members, U = twins.members, twins.U
    order = np.concatenate(members)
    if kernel.name == "precomputed":
        space, places = FeatureSpace(kernel, X), members
    else:  # With each class in one run of rows, tiles need no gathering.
        space = FeatureSpace(kernel, laid, order, settings.threads)
        places = np.split(np.arange(len(order)), np.cumsum([len(m) for m in members])[:-1])

    del laid, chores
    sizes = {
        (i, j): len(members[i]) + len(members[j]) for i, j in combinations(range(len(members)), 2)
    }
    at_once = min(settings.threads, len(sizes)) if len(order) > 500 else 1
    resources = Resources(space, settings, monitor, sizes, at_once)
    share_per_row = share / sum(sizes.values()) / len(factors)

    def solve(pair: tuple[int, int]) -> list[PairSolution]:
        i, j = pair
        rows, index = (np.concatenate([lists[i], lists[j]]) for lists in (members, places))
        y = np.ones(len(rows))
        y[len(members[i]) :] = -1.0
        gauges = [monitor.gauge(share_per_row * len(rows), settings.tol) for _ in factors]
        try:
            path = solve_pair(resources, index, y, U[rows], factors, gauges)
        except NotSeparableError as error:
            witness = np.zeros(X.shape[0])
            witness[rows] = error.witness
            error.witness = witness
            raise
        resources.unfinished.discard(pair)
        return path

    def as_fit(i: int, j: int, found: PairSolution, factor: float) -> PairFit:
        beta, intercept, weights, certificate, limit, history = found
        if weights is not None:
            intercept -= float(weights @ space.centre)
            weights = sparse.csr_array(weights[None, :]) if sparse.issparse(X) else weights[None, :]
        support, beta = twins.spread(i, j, beta, factor)
        return PairFit(i, j, support, beta, intercept, weights, certificate, limit, history)

    paths = solve_small_pairs(resources, places, [U[rows] for rows in members], factors)
    monitor.advance(share_per_row * len(factors) * sum(sizes[pair] for pair in paths))
    resources.unfinished -= paths.keys()
    rest = sorted((pair for pair in sizes if pair not in paths), key=lambda pair: -sizes[pair])
    paths.update(zip(rest, parallel_map(solve, rest, at_once, monitor.cancel), strict=True))
    return [
        [as_fit(*pair, paths[pair][k], factor) for pair in sizes]
        for k, factor in enumerate(factors)
    ]
