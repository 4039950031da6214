"""The perceptron rule with a margin (Hebbian learning), on standardised rows z:

    minimise  Σ s max(0, 1 − y (wᵀz + b)).

Whenever a row's margin is below 1, η s y (z, 1) is added to (w, b). If a hyperplane separates the
classes, the loss reaches zero after finitely many steps. Otherwise the weights never settle, so the
best seen at the end of an epoch are kept, as in the pocket algorithm.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from separatrix._core.certificate import StopReason
from separatrix._core.types import Array, Floats, Ints
from separatrix._models.linear.standardised import Standardised, add_row, dot, in_slices, row_dot
from separatrix._numerics.panels import prefetch
from separatrix._numerics.rows import DenseOrCSR
from separatrix._runtime.jit import jit
from separatrix._runtime.monitor import Monitor

# Whole-number data gives margins of exactly 1, and rounding must not decide those.
_MARGIN = 1 - 1e-6
_AHEAD = 8  # the prefetch distance, in rows


@dataclass(frozen=True)
class Schedule:
    eta: float
    fit_intercept: bool
    shuffle: bool
    epochs: int
    tol: float | None  # the least improvement that counts as progress; None never gives up
    patience: int
    held_out: Array | None  # a mask of the validation rows


class Trained(NamedTuple):
    coef: Floats
    intercept: float
    losses: list[float]  # of the weights kept, after each epoch
    limit: StopReason | None


def train_incrementally(
    Z: Standardised,
    y: Floats,
    weights: Floats,
    start: tuple[Floats, float],
    schedule: Schedule,
    rng: np.random.Generator,
    monitor: Monitor,
    share: float,
) -> Trained:
    """Train from `start`. That and the result are in the units of the raw columns."""
    w, b = start[0] * Z.scale, start[1] + float(Z.mean @ start[0])
    held_out, tol = schedule.held_out, schedule.tol
    training = np.arange(len(y)) if held_out is None else np.flatnonzero(~held_out)
    validation = weights if held_out is None else weights * held_out
    validation, steps = validation / validation.sum(), schedule.eta * weights * y
    best, best_rank = (w, b, np.inf), (True, np.inf)
    losses: list[float] = []
    lowest, no_change = np.inf, 0
    limit: StopReason | None = None if tol is None else "max_iter"
    for _ in range(schedule.epochs):
        w = w.copy()
        order = rng.permutation(training) if schedule.shuffle else training
        for part in in_slices(order, Z.row_length):
            b = _update(Z.rows, Z.m, Z.mean_products, y, steps, part, schedule.fit_intercept, w, b)
            if out_of_time := monitor.out_of_time():
                break
        loss, error, min_margin = _evaluate(Z.times(w), b, y, weights, validation, held_out is None)
        # Weights that separate beat all others, since scaling them up takes the loss to zero.
        mistaken = not min_margin > 1 - _MARGIN
        if (mistaken, error / _MARGIN) < best_rank or not losses:
            best, best_rank = (w, b, loss), (mistaken, error)
        losses.append(best[2])
        monitor.advance(share / schedule.epochs)
        no_change = no_change + 1 if tol is not None and error > lowest - tol else 0
        lowest = min(lowest, error)
        if out_of_time or no_change >= schedule.patience or not min_margin < _MARGIN:
            limit = "max_time" if out_of_time else None
            break
    monitor.advance(share * (1 - len(losses) / schedule.epochs))
    coef = best[0] / Z.scale
    return Trained(coef, best[1] - float(Z.mean @ coef), losses, limit)


@jit
def _evaluate(
    scores: Floats, b: float, y: Floats, weights: Floats, validation: Floats, by_loss: bool
) -> tuple[float, float, float]:
    """Return the loss, the validation loss or error rate, and the smallest margin."""
    loss, error, min_margin = 0.0, 0.0, np.inf
    for k in range(len(y)):
        margin = y[k] * (scores[k] + b)
        if not margin >= 1:  # NaN too, which must show in the loss
            loss += weights[k] * (1 - margin)
            error += validation[k] * (1 - margin if by_loss else 1.0 * (margin <= 0))
        min_margin = min(min_margin, margin)
    return loss, error, np.nan if np.isnan(loss) else min_margin


@jit
def _update(
    rows: DenseOrCSR,
    m: Floats,
    mean_products: Floats,
    y: Floats,
    steps: Floats,
    order: Ints,
    fit_intercept: bool,
    w: Floats,
    b: float,
) -> float:
    """Apply the rule to the rows in `order`. Change w in place, and return b."""
    beta, m_w, m_m = 0.0, dot(m, w), dot(m, m)
    width = 0 if len(rows.indptr) else rows.dense.shape[1]
    for i, k in enumerate(order):
        # In a shuffled table that outgrows the cache, each row would be a wait for main memory.
        ahead = order[min(i + _AHEAD, len(order) - 1)]
        for column in range(0, min(width + 7, 64), 8):
            prefetch(rows.dense, ahead * width + column)
        for vector in (y, steps, mean_products):
            prefetch(vector, ahead)
        if y[k] * (row_dot(rows, k, w) - beta * mean_products[k] - m_w + b) < _MARGIN:
            add_row(rows, k, steps[k], w)
            beta += steps[k]
            m_w += steps[k] * (mean_products[k] - m_m)
            b += steps[k] * fit_intercept
    for j in range(len(w)):
        w[j] -= beta * m[j]
    return b
