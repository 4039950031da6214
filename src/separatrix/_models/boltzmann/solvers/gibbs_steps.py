"""Plain steps of (persistent) contrastive divergence on an RBM, in a call that threads may join.

A step is a few Gibbs sweeps, and a sweep has two phases. The first is split into tasks by visible
units, and the second by hidden units. In the last sweep, each task also updates the parameters of
its own units. The split depends only on the shapes, so the threads do not change the result.
"""

from typing import Any, NamedTuple

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.boltzmann.compiled import sigmoid
from separatrix._models.boltzmann.float32 import LANES, PaddedRBM
from separatrix._numerics.aligned import aligned_zeros
from separatrix._numerics.masked_product import add_masked_product
from separatrix._numerics.pointers import gemm, gemm_address, window
from separatrix._numerics.random import key_of, uniform_at
from separatrix._runtime.adaptive_threads import AdaptiveThreads
from separatrix._runtime.atomics import (
    DONE,
    TAKEN,
    YIELD_ADDRESS,
    fetch_add,
    new_counters,
    wait_until_done,
)
from separatrix._runtime.jit import jit, jit_inline

# A task is worth a thread if it has this many weights × rows.
_TASK_WORK = 2**19
# The units of a task, where there are enough for more than two tasks.
_VISIBLE_UNITS, _HIDDEN_UNITS = 512, 2 * LANES


class _Plan(NamedTuple):
    batch: int
    sweeps: int  # with one to start the chains at the data, unless they are persistent
    persistent: bool
    hidden: int
    visible_tasks: int
    hidden_tasks: int
    gemm: int
    yield_address: int


class _State(NamedTuple):
    """`weights` ends in the hidden biases. V and P have the batch's rows, and then the chains'."""

    weights: Floats
    visible_bias: Floats
    H: Floats  # the chains' hidden states
    V: Floats
    P: Floats  # p(h = 1 | V)


class GibbsSteps:
    """Changes the machine, which has no labels, in place. Persistent chains start at `states`."""

    def __init__(
        self, machine: PaddedRBM, states: Floats | None, batch: int, sweeps: int, threads: int
    ) -> None:
        (d, width), chains = machine.weights.shape, batch if states is None else len(states)
        H, P = (aligned_zeros((rows, width), np.float32) for rows in (chains, batch + chains))
        H[:, : machine.hidden] = 0 if states is None else states
        weights = machine.theta[:-d].reshape(d + 1, width)
        self._state = _State(weights, machine.visible_bias, H, np.zeros((len(P), d), np.float32), P)
        most = max(weights.size * batch // _TASK_WORK, 1)
        tasks = (
            min(most, max(d // _VISIBLE_UNITS, 2)),
            min(most, max(width // _HIDDEN_UNITS, 2), width // LANES),
        )
        given = batch, sweeps + (states is None), states is not None, machine.hidden, *tasks
        self._plan = _Plan(*given, gemm_address(4), YIELD_ADDRESS)
        self._threads = AdaptiveThreads(min(threads, max(tasks)))

    @property
    def states(self) -> Floats:
        return self._state.H

    def run(self, X: Floats, rates: Floats, seed: int) -> None:
        """Step through these rows. `rates` is each row's factor on its gradient."""
        given = self._plan, self._state, X, rates, np.uint64(seed), new_counters()
        self._threads.join(lambda _: _take_steps(*given))


@jit
def _take_steps(
    plan: _Plan, state: _State, X: Floats, rates: Floats, seed: Any, counters: Ints
) -> None:
    tasks = plan.visible_tasks + plan.hidden_tasks
    factors = np.empty(len(state.V), np.float32)  # on the moments of each row of V
    while True:
        number = fetch_add(counters, TAKEN, 1)
        sweep, task = number // tasks, number % tasks
        top, is_visible = sweep // plan.sweeps * plan.batch, task < plan.visible_tasks
        size = min(len(X) - top, plan.batch)
        if size <= 0:
            return
        chains, total = len(state.H) if plan.persistent else size, 0.0
        for r in range(size):
            factors[r], total = rates[top + r], total + rates[top + r]
        for r in range(chains):
            factors[size + r] = -total / chains if plan.persistent else -factors[r]
        is_first, is_last = sweep % plan.sweeps == 0, (sweep + 1) % plan.sweeps == 0
        # The rows of V that this sweep sets, and those whose moments it adds.
        start, stop = size * (not is_first), size + chains * (plan.persistent or not is_first)
        moments, key = window(factors, 0, stop * is_last), key_of(seed, 2 * sweep + is_visible)
        before = sweep * tasks + (0 if is_visible else plan.visible_tasks)
        wait_until_done(counters, before, plan.yield_address)
        if is_visible:
            _visible_task(plan, state, task, X[top : top + size], start, stop, moments, key)
        else:
            _hidden_task(plan, state, task - plan.visible_tasks, chains, start, stop, moments, key)
        fetch_add(counters, DONE, 1)


@jit_inline
def _visible_task(
    plan: _Plan,
    state: _State,
    task: int,
    X: Floats,
    start: int,
    stop: int,
    moments: Floats,
    key: Any,
) -> None:
    (size, d), width = X.shape, state.weights.shape[1]
    left = d * task // plan.visible_tasks
    n = d * (task + 1) // plan.visible_tasks - left
    bias = window(state.visible_bias, left, n)
    for r in range(start, size):
        x, v = window(X, r * d + left, n), window(state.V, r * d + left, n)
        for j in range(n):
            v[j] = x[j]
    H, W = (state.H, 0, width), (state.weights, left * width, width)
    gemm(
        plan.gemm, (False, True), (stop - size, n, plan.hidden), H, W, (state.V, size * d + left, d)
    )
    for r in range(size, stop):
        v = window(state.V, r * d + left, n)
        for j in range(n):
            v[j] = uniform_at(key, r * d + left + j) < sigmoid(v[j] + bias[j])
    for r in range(len(moments)):
        v, factor = window(state.V, r * d + left, n), moments[r]
        for j in range(n):
            bias[j] += factor * v[j]


@jit_inline
def _hidden_task(
    plan: _Plan,
    state: _State,
    task: int,
    chains: int,
    start: int,
    stop: int,
    moments: Floats,
    key: Any,
) -> None:
    d, width, zero = state.V.shape[1], state.weights.shape[1], np.int64(0)
    left = width // LANES * task // plan.hidden_tasks * LANES
    n = width // LANES * (task + 1) // plan.hidden_tasks * LANES - left
    bias, W = window(state.weights, d * width + left, n), (state.weights, left, width)
    for r in range(start, stop):
        p = window(state.P, r * width + left, n)
        for j in range(n):
            p[j] = bias[j]
    P = state.P, start * width + left, width
    add_masked_product(np.bool_(False), stop - start, n, d, (state.V, start * d, d), W, P)
    for r in range(start, stop):
        p = window(state.P, r * width + left, n)
        for j in range(n):
            p[j] = sigmoid(p[j])
    for r in range(chains):  # They follow the last rows that were set.
        p = window(state.P, (stop - chains + r) * width + left, n)
        h = window(state.H, r * width + left, n)
        for j in range(n):
            h[j] = uniform_at(key, r * width + left + j) < p[j]
    for r in range(len(moments)):
        p, factor = window(state.P, r * width + left, n), moments[r]
        for j in range(n):
            p[j] *= factor
            bias[j] += p[j]
    P = state.P, left, width
    add_masked_product(np.bool_(True), d, n, len(moments), (state.V, zero, d), P, W)
