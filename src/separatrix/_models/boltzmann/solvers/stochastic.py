"""Minimise the mean of −α log p(y | x) − β log p(x, y) by steps on small batches.

The gradient of log p(x, y) is the data's moments less the model's. Gibbs chains stand for the
model: they start at the batch (contrastive divergence), or carry on from the last step.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix._core.certificate import Limit
from separatrix._core.types import Floats, Ints
from separatrix._models.boltzmann.float32 import Padded, copy_parameters
from separatrix._models.boltzmann.machine import Machine
from separatrix._models.boltzmann.restricted import Restricted
from separatrix._models.boltzmann.solvers.problem import Fit, Problem, measure
from separatrix._numerics.updates import Rule, update
from separatrix._runtime.jit import jit
from separatrix._runtime.monitor import Monitor

Batch = tuple[Floats, Ints, Floats]

_ADAM = Rule(adam=True, nesterov=False, momentum=0.9, beta_2=0.999, epsilon=1e-8, tiny=1e-15)
_GATHERED_NUMBERS = 2**16
# The history holds about this many losses, each on a number of rows in this range.
_HISTORY_POINTS, _HISTORY_ROWS = 40, (32, 256)


@dataclass(frozen=True)
class Plan:
    epochs: int
    batch_size: int
    learning_rate: float
    persistent: bool
    gibbs_steps: int
    adam: bool  # with a rate that falls to zero; otherwise plain steps at a constant rate


class Chains:
    """The Gibbs chains whose moments stand for the model's."""

    def __init__(self, plan: Plan, states: Floats | None, rng: np.random.Generator) -> None:
        self._plan, self.states, self._rng = plan, states, rng

    def add_gradient(self, machine: Machine, gradient: Machine, V: Floats, shares: Floats) -> None:
        """Add an estimate of the gradient of −Σ share × log p(v).

        `gradient` may be the machine itself: it is changed only after the chains have moved.
        """
        data = machine.posterior(V)
        if self.states is None or not self._plan.persistent:
            self.states = machine.chains_at(V, data, self._rng)
        for _ in range(self._plan.gibbs_steps):
            fantasies, model = machine.advance(self.states, self._rng)
        machine.add_moments(gradient, V, data, -shares)
        if self._plan.persistent:
            shares = np.full(len(fantasies), shares.sum() / len(fantasies), shares.dtype)
        machine.add_moments(gradient, fantasies, model, shares)


def train_stochastically(
    machine: Machine,
    problem: Problem,
    plan: Plan,
    rng: np.random.Generator,
    monitor: Monitor,
    hidden_states: Floats | None = None,
) -> Fit:
    """Train `machine` in place. A restricted one's chains may start from `hidden_states`."""
    working = Padded.of(machine) if isinstance(machine, Restricted) else machine
    if hidden_states is not None:
        spare = len(working.hidden_bias) - machine.hidden
        hidden_states = np.pad(hidden_states.astype(working.theta.dtype), ((0, 0), (0, spare)))
    chains = Chains(plan, hidden_states, rng)
    steps = plan.epochs * -(-len(problem.rows) // plan.batch_size)
    step = (
        _adam(working, problem, plan, chains, steps) if plan.adam else _plain(working, plan, chains)
    )
    # A row costs about as much to measure as to learn from, so only an eighth as many are.
    affordable = len(problem.rows) * max(plan.epochs // _HISTORY_POINTS, 1) // 8
    sample, history = problem.thinned(int(np.clip(affordable, *_HISTORY_ROWS))), []
    limit: Limit | None = None

    def record(epoch: int) -> None:
        if isinstance(working, Padded) and isinstance(machine, Restricted):
            copy_parameters(working, machine)
        history.append((epoch, measure(machine, sample, exact=False, threads=1)[0]))

    epoch = 0
    while epoch < plan.epochs and limit is None:
        for batch in _batches(problem, plan.batch_size, working.theta.dtype, rng):
            if monitor.out_of_time():
                limit = "max_time"
                break
            step(batch)
            monitor.advance(1 / steps)
        epoch += limit is None
        if limit or (plan.epochs - epoch) % -(-plan.epochs // _HISTORY_POINTS) == 0:
            record(epoch)
    return Fit(epoch, limit, np.array(history, np.float64).reshape(-1, 2), chains.states)


def _batches(problem: Problem, size: int, dtype: Any, rng: np.random.Generator) -> Iterator[Batch]:
    """Yield an epoch's batches. The shares of a full one sum to 1 on average."""
    order = rng.permutation(problem.rows)
    gathered = size * max(_GATHERED_NUMBERS // (size * problem.X.shape[1]), 1)
    for first in range(0, len(order), gathered):
        X, codes, shares = problem.take(order[first : first + gathered], dtype)
        shares = (shares * (len(order) / min(size, len(order)))).astype(dtype)
        for start in range(0, len(X), size):
            batch = slice(start, start + size)
            yield X[batch], codes[batch], shares[batch]


def _plain(machine: Machine, plan: Plan, chains: Chains) -> Callable[[Batch], None]:
    """Return a step for the generative objective, which adds straight to the parameters."""

    def step(batch: Batch) -> None:
        X, codes, shares = batch
        chains.add_gradient(
            machine, machine, machine.joined(X, codes), -plan.learning_rate * shares
        )

    return step


def _adam(
    machine: Machine, problem: Problem, plan: Plan, chains: Chains, steps: int
) -> Callable[[Batch], None]:
    gradient = machine.blank()
    means, squares = np.zeros((2, len(machine.theta)), machine.theta.dtype)
    centre = problem.input_means().astype(machine.theta.dtype)
    done = 0

    def step(batch: Batch) -> None:
        nonlocal done
        X, codes, shares = batch
        gradient.theta.fill(0)
        if problem.alpha:
            machine.add_label_gradient(gradient, X, codes, problem.alpha * shares)
        if problem.beta:
            chains.add_gradient(machine, gradient, machine.joined(X, codes), problem.beta * shares)
        rate = plan.learning_rate * (1 - done / steps)
        done += 1
        rate *= math.sqrt(1 - _ADAM.beta_2**done) / (1 - _ADAM.momentum**done)
        if not isinstance(machine, Restricted):
            _adam_update(rate, gradient.theta, machine.theta, means, squares)
            return
        # Step as if the inputs were centred. As they are all positive, a hidden unit's weights
        # would otherwise move together, and leave it always off or always on.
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
