"""Minimise a network's objective by epochs of Adam or momentum steps on minibatches.

The schedule is scikit-learn's: the run ends, or an adaptive rate falls, once more than `patience`
epochs in a row fail to improve the loss, or the validation score, by `tol`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from separatrix._core.types import Ints
from separatrix._models.neural.layers import Network
from separatrix._models.neural.model import Optimiser
from separatrix._models.neural.objective import Objective
from separatrix._models.neural.solvers.minibatches import Minibatches, Regularisers
from separatrix._models.neural.solvers.result import SolverResult, divergence_error
from separatrix._numerics.updates import UpdateRule
from separatrix._runtime.monitor import Monitor

_MIN_LEARNING_RATE = 1e-6


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    shuffle: bool
    rate: float
    kind: str  # "constant", "invscaling" or "adaptive"
    power: float
    tol: float
    patience: float
    rows_before: int  # seen by earlier fits, which "invscaling" counts
    regularisers: Regularisers
    average: bool  # whether to validate and return a moving average of the weights


def train(
    objective: Objective,
    start: Network,
    order: Ints,
    optimiser: Optimiser,
    rule: UpdateRule,
    schedule: Schedule,
    validate: Callable[[Network], float] | None,
    rng: np.random.RandomState,
    monitor: Monitor,
) -> SolverResult:
    """Train on the rows in `order`. With `validate`, return the network that it scores best."""
    network, batch = start.with_theta(start.theta.copy()), min(schedule.batch, len(order))
    regularisers = schedule.regularisers
    masked = regularisers.dropout or regularisers.input_dropout
    seed = int(rng.randint(2**31 - 1)) if masked else 0
    average = start.theta.copy() if schedule.average else None
    steps = Minibatches(
        objective, network, optimiser.moments, batch, rule, regularisers, seed, average
    )
    latest = network if average is None else network.with_theta(average)
    run = SolverResult(latest if validate is None else start)
    mean_weight = float(objective.weights[order].mean())
    if schedule.kind == "constant":  # An earlier call may have had another schedule.
        optimiser.slowing = 1.0
    while len(run.losses) < schedule.epochs and run.limit is None:
        if schedule.shuffle:
            order = order[rng.permutation(len(order))]
        total, seen = 0.0, 0
        while seen < len(order) and run.limit is None:
            rows = order[seen : seen + steps.rows_per_call]
            losses = steps.run(rows, schedule.rate * optimiser.slowing, optimiser.steps)
            optimiser.steps += math.ceil(len(rows) / batch)
            total, seen = total + float(losses.sum()), seen + len(rows)
            if not math.isfinite(total):
                raise divergence_error()
            monitor.advance(len(rows) / len(order) / schedule.epochs)
            is_last = seen == len(order) and len(run.losses) + 1 == schedule.epochs
            if monitor.out_of_time() and not is_last:
                run.limit = "max_time"
        run.rows_seen += seen
        loss = total / seen / mean_weight
        run.losses.append(loss + objective.penalty * network.squared_weights() / 2)
        if validate is not None:
            run.scores.append(validate(latest))
            if -run.scores[-1] < optimiser.best:
                run.network = latest.with_theta(latest.theta.copy())
        error = run.losses[-1] if validate is None else -run.scores[-1]
        if _is_finished(optimiser, schedule, error, run.rows_seen):
            break
    if not all(np.isfinite(x).all() for x in (run.losses, optimiser.moments)):
        raise divergence_error()
    return run


def _is_finished(optimiser: Optimiser, schedule: Schedule, error: float, rows_seen: int) -> bool:
    """Record an epoch's error, set the next learning rate, and tell whether to stop."""
    optimiser.stalls = 0 if error <= optimiser.best - schedule.tol else optimiser.stalls + 1
    optimiser.best = min(optimiser.best, error)
    if schedule.kind == "invscaling":
        optimiser.slowing = (schedule.rows_before + rows_seen + 1) ** -schedule.power
    if optimiser.stalls <= schedule.patience:
        return False
    if schedule.kind != "adaptive" or schedule.rate * optimiser.slowing <= _MIN_LEARNING_RATE:
        return True
    optimiser.slowing /= 5
    optimiser.stalls = 0
    return False
