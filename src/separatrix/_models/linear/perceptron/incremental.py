"""Hebbian learning: lower Σ s max(0, 1 − y (wᵀz + b)) on standardised rows z, by adding
η s y (z, 1) to (w, b) whenever a row's margin is below 1.

If a hyperplane separates the classes, the loss reaches zero after finitely many steps. If none
does, the weights wander for ever, so the best seen at the end of an epoch are kept.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from separatrix._core.certificate import Limit
from separatrix._core.types import Array, Floats, Ints
from separatrix._models.linear.standardised import Standardised, add_row, dot, in_slices, row_dot
from separatrix._numerics.panels import prefetch
from separatrix._numerics.rows import Rows
from separatrix._runtime.jit import jit
from separatrix._runtime.monitor import Monitor

# Whole-number data gives margins of exactly 1, and rounding must not decide those.
_MARGIN = 1 - 1e-6
_AHEAD = 8


@dataclass(frozen=True)
class Plan:
    eta: float
    fit_intercept: bool
    shuffle: bool
    epochs: int
    tol: float | None  # the least improvement that counts as progress; None never gives up
    patience: int
    held_out: Array | None  # marks rows that judge progress, and take no steps


class Learnt(NamedTuple):
    coef: Floats
    intercept: float
    losses: list[float]  # of the weights kept, after each epoch
    limit: Limit | None


def learn(
    Z: Standardised,
    y: Floats,
    weights: Floats,
    start: tuple[Floats, float],
    plan: Plan,
    rng: np.random.Generator,
    monitor: Monitor,
    share: float,
) -> Learnt:
    """Train from `start`. That and the result are in the units of the raw columns."""
    w, b = start[0] * Z.scale, start[1] + float(Z.mean @ start[0])
    training = np.arange(len(y)) if plan.held_out is None else np.flatnonzero(~plan.held_out)
    judging = weights if plan.held_out is None else weights * plan.held_out
    judging, steps = judging / judging.sum(), plan.eta * weights * y
    best, best_rank = (w, b, np.inf), (True, np.inf)
    losses: list[float] = []
    lowest, idle = np.inf, 0
    limit: Limit | None = None if plan.tol is None else "max_iter"
    for _ in range(plan.epochs):
        w = w.copy()
        order = rng.permutation(training) if plan.shuffle else training
        for part in in_slices(order, Z.row_length):
            b = _visit(Z.rows, Z.m, Z.overlaps, y, steps, part, plan.fit_intercept, w, b)
            if late := monitor.out_of_time():
                break
        loss, error, least = _judge(Z.times(w), b, y, weights, judging, plan.held_out is None)
        # Weights that separate beat all others: a stretch takes their loss to zero.
        overlaps = not least > 1 - _MARGIN
        if (overlaps, error / _MARGIN) < best_rank or not losses:
            best, best_rank = (w, b, loss), (overlaps, error)
        losses.append(best[2])
        monitor.advance(share / plan.epochs)
        idle = idle + 1 if plan.tol is not None and error > lowest - plan.tol else 0
        lowest = min(lowest, error)
        if late or idle >= plan.patience or not least < _MARGIN:
            limit = "max_time" if late else None
            break
    monitor.advance(share * (1 - len(losses) / plan.epochs))
    coef = best[0] / Z.scale
    return Learnt(coef, best[1] - float(Z.mean @ coef), losses, limit)


@jit
def _judge(
    scores: Floats, b: float, y: Floats, weights: Floats, judging: Floats, by_loss: bool
) -> tuple[float, float, float]:
    """Return the loss, the judging rows' loss or else their mistakes, and the least margin."""
    loss, error, least = 0.0, 0.0, np.inf
    for k in range(len(y)):
        margin = y[k] * (scores[k] + b)
        if not margin >= 1:  # NaN too, which must show in the loss
            loss += weights[k] * (1 - margin)
            error += judging[k] * (1 - margin if by_loss else 1.0 * (margin <= 0))
        least = min(least, margin)
    return loss, error, np.nan if np.isnan(loss) else least


@jit
def _visit(
    rows: Rows,
    m: Floats,
    overlaps: Floats,
    y: Floats,
    steps: Floats,
    order: Ints,
    fit_intercept: bool,
    w: Floats,
    b: float,
) -> float:
    """Apply the rule to the rows in `order`. Change w in place, and return b."""
    beta, m_w, m_m = 0.0, dot(m, w), dot(m, m)
    width = 0 if len(rows.starts) else rows.dense.shape[1]
    for place, k in enumerate(order):
        # In a shuffled table that outgrows the cache, each row would be a wait for main memory.
        coming = order[min(place + _AHEAD, len(order) - 1)]
        for column in range(0, min(width + 7, 64), 8):
            prefetch(rows.dense, coming * width + column)
        for vector in (y, steps, overlaps):
            prefetch(vector, coming)
        if y[k] * (row_dot(rows, k, w) - beta * overlaps[k] - m_w + b) < _MARGIN:
            add_row(rows, k, steps[k], w)
            beta += steps[k]
            m_w += steps[k] * (overlaps[k] - m_m)
            b += steps[k] * fit_intercept
    for j in range(len(w)):
        w[j] -= beta * m[j]
    return b
