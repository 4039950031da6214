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

from separatrix._core.certificate import Certificate, StopReason
from separatrix._core.errors import NotSeparableError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.kernel.kernels import Kernel
from separatrix._models.kernel.matrix import KernelMatrix
from separatrix._models.kernel.smo.resources import Settings, SolverContext
from separatrix._models.kernel.smo.solver import History, Solution, solve
from separatrix._models.kernel.svc.duplicates import MergedRows
from separatrix._models.kernel.svc.problems import HardMargin, SoftMargin
from separatrix._models.kernel.svc.small_pairs import solve_small_pairs
from separatrix._numerics.rows import is_mostly_zero, to_dense_or_csr
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import parallel_map


class PairFit(NamedTuple):
    """The SVM of classes `first` < `second`. Positive decision values favour the first."""

    first: int
    second: int
    support: Ints  # rows of X
    beta: Floats
    intercept: float
    weights: Matrix | None  # one row, for the linear kernel
    certificate: Certificate
    limit: StopReason | None
    history: History


def solve_one_vs_one(
    kernel: Kernel,
    X: Matrix,
    members: list[Ints],
    C: Floats,
    settings: Settings,
    monitor: Monitor,
    share: float = 1.0,
    factors: Sequence[float] = (1.0,),
) -> list[list[PairFit]]:
    """Solve every pair, with each row's C times each of the rising `factors`.

    `members` lists the rows of each class. `share` is this job's part of the progress bar.
    """
    precomputed = kernel.name == "precomputed"
    # Merge duplicate rows and convert the layout, in parallel if X is large.
    passes: list[Callable[[], Any]] = [
        partial(MergedRows, X, members, C, comparable=not precomputed),
        partial(to_dense_or_csr, X, not precomputed and is_mostly_zero(X)),
    ]
    merged, data = parallel_map(call, passes, settings.threads if X.size > 10**6 else 1)
    members, C = merged.members, merged.C
    order = np.concatenate(members)
    if precomputed:
        matrix, matrix_rows = KernelMatrix(kernel, X), members
    else:  # With each class in one run of rows, tiles need no gathering.
        matrix = KernelMatrix(kernel, data, order, settings.threads, zero_sum=True)
        matrix_rows = np.split(np.arange(len(order)), np.cumsum([len(m) for m in members])[:-1])

    del data, passes
    sizes = {
        (i, j): len(members[i]) + len(members[j]) for i, j in combinations(range(len(members)), 2)
    }
    concurrent = min(settings.threads, len(sizes)) if len(order) > 500 else 1
    resources = SolverContext(matrix, settings, monitor, sizes, concurrent)
    share_per_row = share / sum(sizes.values()) / len(factors)

    def solve_pair(pair: tuple[int, int]) -> list[Solution]:
        i, j = pair
        rows, index = (np.concatenate([lists[i], lists[j]]) for lists in (members, matrix_rows))
        y = np.repeat([1.0, -1.0], [len(members[i]), len(members[j])])
        hard = np.isinf(C[rows[0]])
        problems = [
            HardMargin(index, y, resources) if hard else SoftMargin(index, y, C[rows] * factor)
            for factor in factors
        ]
        gauges = [monitor.gauge(share_per_row * len(rows), settings.tol) for _ in factors]
        try:
            path = solve(resources, problems, gauges)
        except NotSeparableError as error:
            witness = np.zeros(X.shape[0])
            witness[rows] = error.witness
            error.witness = witness
            raise
        resources.unfinished.discard(pair)
        return path

    def as_fit(i: int, j: int, found: Solution, factor: float) -> PairFit:
        beta, intercept, weights, certificate, limit, history = found
        if weights is not None:
            intercept -= float(weights @ matrix.centre)
            weights = sparse.csr_array(weights[None, :]) if sparse.issparse(X) else weights[None, :]
        support, beta = merged.expand(i, j, beta, factor)
        return PairFit(i, j, support, beta, intercept, weights, certificate, limit, history)

    paths = solve_small_pairs(resources, matrix_rows, [C[rows] for rows in members], factors)
    monitor.advance(share_per_row * len(factors) * sum(sizes[pair] for pair in paths))
    resources.unfinished -= paths.keys()
    rest = sorted((pair for pair in sizes if pair not in paths), key=lambda pair: -sizes[pair])
    paths.update(zip(rest, parallel_map(solve_pair, rest, concurrent, monitor.cancel), strict=True))
    return [
        [as_fit(*pair, paths[pair][k], factor) for pair in sizes]
        for k, factor in enumerate(factors)
    ]
