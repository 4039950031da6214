"""Minimise the mean of −α log p(y | x) − β log p(x, y) by steps on small batches.

The gradient of log p(x, y) is the data's moments less the model's. Gibbs chains estimate the
model's: they start at the batch (contrastive divergence, CD), or persist between steps (PCD).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix._core.certificate import StopReason
from separatrix._core.types import Floats, Ints
from separatrix._models.boltzmann.float32 import PaddedRBM, copy_parameters
from separatrix._models.boltzmann.machine import Machine
from separatrix._models.boltzmann.restricted import RestrictedMachine
from separatrix._models.boltzmann.solvers.gibbs_steps import GibbsSteps
from separatrix._models.boltzmann.solvers.problem import (
    Problem,
    SolverResult,
    objective_and_residual,
)
from separatrix._numerics.updates import UpdateRule, update
from separatrix._runtime.jit import jit
from separatrix._runtime.monitor import Monitor

Batch = tuple[Floats, Ints, Floats]

_ADAM = UpdateRule(adam=True, nesterov=False, momentum=0.9, beta_2=0.999, epsilon=1e-8, tiny=1e-15)
_GATHERED_ELEMENTS = 2**16
# In weights × rows: about ten milliseconds, after which Python looks at Ctrl-C and the clock.
_WORK_PER_CALL = 2**28
# The history holds about this many losses, each on a number of rows in this range.
_HISTORY_POINTS, _HISTORY_ROWS = 40, (32, 256)


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    persistent: bool
    gibbs_steps: int
    adam: bool  # with a rate that falls to zero; otherwise plain steps at a constant rate


class Chains:
    """The Gibbs chains whose moments estimate the model's."""

    def __init__(self, schedule: Schedule, states: Floats | None, rng: np.random.Generator) -> None:
        self._schedule, self.states, self._rng = schedule, states, rng

    def add_gradient(
        self, machine: Machine, gradient: Machine, V: Floats, row_weights: Floats
    ) -> None:
        """Add an estimate of the gradient of −Σ weight × log p(v)."""
        data = machine.posterior(V)
        if self.states is None or not self._schedule.persistent:
            self.states = machine.start_chains(V, data, self._rng)
        for _ in range(self._schedule.gibbs_steps):
            samples, model = machine.gibbs_step(self.states, self._rng)
        machine.add_moments(gradient, V, data, -row_weights)
        if self._schedule.persistent:
            row_weights = np.full(len(samples), row_weights.sum() / len(samples), row_weights.dtype)
        machine.add_moments(gradient, samples, model, row_weights)


def train_stochastically(
    machine: Machine,
    problem: Problem,
    schedule: Schedule,
    rng: np.random.Generator,
    monitor: Monitor,
    hidden_states: Floats | None = None,
    threads: int = 1,
) -> SolverResult:
    """Train `machine` in place. Plain steps need an RBM, and its chains' `hidden_states`."""
    working = PaddedRBM.of(machine) if isinstance(machine, RestrictedMachine) else machine
    size = min(schedule.batch_size, len(problem.rows))
    chains: Chains | GibbsSteps
    if schedule.adam:
        chains, steps = Chains(schedule, None, rng), schedule.epochs * -(-len(problem.rows) // size)
        step, rows_per_call = _adam_step(working, problem, schedule, chains, steps), size
    else:
        assert isinstance(working, PaddedRBM)
        states = hidden_states if schedule.persistent else None
        chains = plain = GibbsSteps(working, states, size, schedule.gibbs_steps, threads)
        work = size * (len(working.theta) + 64 * problem.X.shape[1]) * schedule.gibbs_steps
        rows_per_call = size * max(_WORK_PER_CALL // work, 1)

        def step(batch: Batch) -> None:
            plain.run(batch[0], schedule.learning_rate * batch[2], rng.bit_generator.random_raw())

    # Evaluating a row costs about as much as training on it, so evaluate an eighth as many.
    n_evaluated = len(problem.rows) * max(schedule.epochs // _HISTORY_POINTS, 1) // 8
    sample, history = problem.subsampled(int(np.clip(n_evaluated, *_HISTORY_ROWS))), []
    limit: StopReason | None = None

    def record(epoch: int) -> None:
        if isinstance(working, PaddedRBM) and isinstance(machine, RestrictedMachine):
            copy_parameters(working, machine)
        history.append((epoch, objective_and_residual(machine, sample, exact=False, threads=1)[0]))

    epoch = 0
    while epoch < schedule.epochs and limit is None:
        for batch in _batches(problem, size, rows_per_call, working.theta.dtype, rng):
            if monitor.out_of_time():
                limit = "max_time"
                break
            step(batch)
            monitor.advance(len(batch[0]) / len(problem.rows) / schedule.epochs)
        epoch += limit is None
        if limit or (schedule.epochs - epoch) % -(-schedule.epochs // _HISTORY_POINTS) == 0:
            record(epoch)
    return SolverResult(epoch, limit, np.array(history, np.float64).reshape(-1, 2), chains.states)


def _batches(
    problem: Problem, batch_size: int, size: int, dtype: Any, rng: np.random.Generator
) -> Iterator[Batch]:
    """Yield an epoch's rows, `size` at a time. The weights of a full batch sum to 1 on average."""
    order = rng.permutation(problem.rows)
    gathered = size * max(_GATHERED_ELEMENTS // (size * problem.X.shape[1]), 1)
    for first in range(0, len(order), gathered):
        X, codes, row_weights = problem.take(order[first : first + gathered], dtype)
        row_weights = (row_weights * (len(order) / batch_size)).astype(dtype)
        for start in range(0, len(X), size):
            batch = slice(start, start + size)
            yield X[batch], codes[batch], row_weights[batch]


def _adam_step(
    machine: Machine, problem: Problem, schedule: Schedule, chains: Chains, steps: int
) -> Callable[[Batch], None]:
    gradient = machine.zeros_like()
    means, squares = np.zeros((2, len(machine.theta)), machine.theta.dtype)
    centre = problem.input_means().astype(machine.theta.dtype)
    done = 0

    def step(batch: Batch) -> None:
        nonlocal done
        X, codes, row_weights = batch
        gradient.theta.fill(0)
        if problem.alpha:
            machine.add_label_gradient(gradient, X, codes, problem.alpha * row_weights)
        if problem.beta:
            chains.add_gradient(
                machine, gradient, machine.with_labels(X, codes), problem.beta * row_weights
            )
        rate = schedule.learning_rate * (1 - done / steps)
        done += 1
        rate *= math.sqrt(1 - _ADAM.beta_2**done) / (1 - _ADAM.momentum**done)
        if not isinstance(machine, RestrictedMachine):
            _adam_update(rate, gradient.theta, machine.theta, means, squares)
            return
        # The centring trick: step as if the inputs were centred. As they are all positive, a
        # hidden unit's weights would otherwise move together, and leave it always off or on.
        W = machine.weights[: machine.inputs]
        _subtract_outer(gradient.weights, centre, gradient.hidden_bias)
        before = centre @ W
        _adam_update(rate, gradient.theta, machine.theta, means, squares)
        machine.hidden_bias -= centre @ W - before

    return step


@jit
def _adam_update(rate: float, g: Floats, w: Floats, m: Floats, v: Floats) -> None:
    update(_ADAM, rate, 0.0, g, w, m, v)


@jit
def _subtract_outer(G: Floats, left: Floats, right: Floats) -> None:
    for i in range(len(left)):
        row, factor = G[i], left[i]
        for j in range(len(right)):
            row[j] -= factor * right[j]
