"""The lasso's regularisation path, and its errors on held-out rows."""

import numpy as np

from separatrix._core.certificate import StopReason
from separatrix._core.types import Floats
from separatrix._models.linear.elastic_net.solver import CoordinateDescent
from separatrix._models.linear.squared_loss import SquaredLoss
from separatrix._runtime.threads import parallel_map

_BLOCK_ROWS = 1024


def alpha_grid(loss: SquaredLoss, count: int, eps: float, positive: bool) -> Floats:
    """Return alphas that fall from the least at which every coefficient is zero."""
    g = loss.correlations(loss.centred(loss.Y))[0] * loss.design.scale * loss.y_unit[0]
    largest = float((g if positive else np.abs(g)).max(initial=0))
    if largest * eps == 0:
        return np.full(count, np.finfo(float).resolution)
    return np.sort(np.geomspace(largest, largest * eps, count))[::-1].copy()


def held_out_errors(
    loss: SquaredLoss,
    folds: list[tuple[Floats, Floats]],
    alphas: Floats,
    positive: bool,
    tol: float,
    max_iter: int,
) -> tuple[Floats, StopReason | None]:
    """Return the mean squared errors by alpha and fold, in units of y's variance, and any limit.

    A fold is how often each row is among the training rows, and among the test rows.
    """

    def one_fold(fold: tuple[Floats, Floats]) -> tuple[Floats, StopReason | None]:
        train, test = map(loss.reweighted, fold)
        with np.errstate(all="ignore"):  # Each thread has its own state.
            solver = CoordinateDescent(train, 0, 0.0, positive, np.zeros(loss.width))
            thetas, limit = solver.path(alphas, tol, max_iter)
            if loss.fit_intercept:
                means = train.correlations(np.ones_like(loss.Y))[0]
                thetas = np.column_stack([thetas, loss.Y[0] @ train.s - thetas @ means])
            errors = _mean_squared_errors(test, np.ascontiguousarray(thetas.T))
        loss.monitor.advance(1 / len(folds))
        return errors, limit

    results = parallel_map(one_fold, folds, loss.threads, loss.monitor.cancel)
    errors, limits = zip(*results, strict=True)
    return np.column_stack(errors), next(filter(None, limits), None)


def _mean_squared_errors(loss: SquaredLoss, weights: Floats) -> Floats:
    rows, total = np.flatnonzero(loss.s), np.zeros(weights.shape[1])
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        errors = loss.design.matrix[block] @ weights
        errors -= loss.Y[0, block, None]
        total += loss.s[block] @ np.square(errors, out=errors)
    return total
