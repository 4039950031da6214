"""A run of minibatch steps in one compiled call, which any number of threads may join.

A step has up to three phases, each cut into tasks:

1. A shard of the batch's rows goes forward and back through all the layers.
2. A block of one layer's weights gets its gradient, and its update while that is in the cache.
3. With max-norm, a layer is projected.

The cuts depend only on the shapes, so the result is the same to the bit for any thread count.
A layer's values end in a column of ones, which makes the biases a last row of weights.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.neural.pointwise import activate, drop, row_loss
from separatrix._numerics.pointers import gemm, window
from separatrix._numerics.random import key_of, uniform_at
from separatrix._numerics.updates import Rule, limit_norms, update
from separatrix._runtime.atomics import DONE, TAKEN, call, count, read
from separatrix._runtime.jit import jit, jit_inner

# Looks at a counter before the core is offered to others: some tens of microseconds.
_SPINS = 50_000


class Data(NamedTuple):
    values: Floats  # of X, by rows: all of them, or with `starts` those of a CSR matrix
    columns: Ints
    starts: Ints
    targets: Floats
    weights: Floats


class Plan(NamedTuple):
    layers: Ints  # a row each: width, place in the buffers, place in θ of the weights that follow
    blocks: Ints  # a row each: layer, first row of its weights, number of rows
    batch: int
    shards: int
    unit: int
    loss: int
    coded: bool
    input_dropout: float
    dropout: float
    max_norm: float
    ridge: float  # the penalty on a batch's summed loss
    seed: int
    gemm: int
    give_way: int


class Buffers(NamedTuple):
    values: Floats
    slopes: Floats
    deltas: Floats


@jit
def take_steps(
    data: Data,
    plan: Plan,
    rule: Rule,
    buffers: Buffers,
    theta: Floats,
    moments: Floats,
    order: Ints,
    losses: Floats,
    rate: float,
    steps_before: int,
    counters: Ints,
    scratch: Floats,
) -> None:
    """Step through the rows in `order`, noting their losses. Only `scratch` is a thread's own."""
    layers, batch, shards = plan.layers, plan.batch, plan.shards
    updated = shards + len(plan.blocks)
    tasks = updated + (len(layers) - 1 if plan.max_norm < math.inf else 0)
    while True:
        ticket = count(counters, TAKEN, 1)
        step, task = ticket // tasks, ticket % tasks
        size = len(order) - step * batch
        if size <= 0:
            return
        size = batch if size > batch else size
        rows, t = window(order, step * batch, size), steps_before + step + 1
        key = key_of(plan.seed, t)
        phase_start = 0 if task < shards else (shards if task < updated else updated)
        spins = 0
        while read(counters, DONE) < step * tasks + phase_start:
            spins += 1
            if spins > _SPINS:
                call(plan.give_way)

        if task < shards:
            first, last = size * task // shards, size * (task + 1) // shards
            _forward(data, plan, buffers, theta, rows, first, last, key)
            own = window(losses, step * batch, size)
            _backward(data, plan, buffers, theta, rows, first, last, own, rule.tiny)
        elif task < updated:
            block = task - shards
            i, top, height = plan.blocks[block, 0], plan.blocks[block, 1], plan.blocks[block, 2]
            _gradient(data, plan, buffers, rows, i, top, height, key, scratch)
            eta = rate
            if rule.adam:
                eta *= math.sqrt(1 - rule.beta_2 ** float(t)) / (1 - rule.momentum ** float(t))
            n = layers[i + 1, 0]
            weights = (height - (top + height > layers[i, 0])) * n
            for is_bias in range(2):
                skip, length = (weights, height * n - weights) if is_bias else (0, weights)
                at = layers[i, 2] + top * n + skip
                g, w = window(scratch, skip, length), window(theta, at, length)
                m, v = window(moments, at, length), window(moments, len(theta) + at, length)
                update(rule, eta, 0.0 if is_bias else plan.ridge / size, g, w, m, v)
        else:
            i = task - updated
            W = window(theta, layers[i, 2], layers[i, 0] * layers[i + 1, 0])
            limit_norms(W, window(scratch, 0, layers[i + 1, 0]), plan.max_norm)
        count(counters, DONE, 1)


@jit_inner
def _forward(
    data: Data,
    plan: Plan,
    buffers: Buffers,
    theta: Floats,
    rows: Ints,
    first: int,
    last: int,
    key: Any,
) -> None:
    layers, values, m = plan.layers, buffers.values, last - first
    for i in range(len(layers) - 1):
        d, n = layers[i, 0], layers[i + 1, 0]
        here, there = layers[i, 1] + first * (d + 1), layers[i + 1, 1] + first * (n + 1)
        mask, share = key_of(key, i), np.float32(plan.dropout if i else plan.input_dropout)
        if i == 0 and len(data.starts):
            for r in range(first, last):
                z = window(values, layers[1, 1] + r * (n + 1), n)
                for j in range(n):
                    z[j] = theta[d * n + j]
                for at in range(data.starts[rows[r]], data.starts[rows[r] + 1]):
                    c = np.int64(data.columns[at])
                    x = _kept(data.values[at], share, mask, r * (d + 1) + c)
                    _add_multiple(z, x, window(theta, c * n, n))
            continue
        x, slopes = window(values, here, m * (d + 1)), window(buffers.slopes, here, m * (d + 1))
        if i > 0:
            activate(plan.unit, x, slopes)
        else:
            for r in range(m):
                source, copy = (
                    window(data.values, rows[first + r] * d, d),
                    window(x, r * (d + 1), d),
                )
                for j in range(d):
                    copy[j] = source[j]
        if share > 0:
            drop(x, share, mask, first * (d + 1))
            if i > 0:
                drop(slopes, share, mask, first * (d + 1))
        for r in range(m):
            x[r * (d + 1) + d] = 1
        A, W, Z = (values, here, d + 1), (theta, layers[i, 2], n), (values, there, n + 1)
        gemm(plan.gemm, (False, False), (m, n, d + 1), A, W, Z)


@jit_inner
def _backward(
    data: Data,
    plan: Plan,
    buffers: Buffers,
    theta: Floats,
    rows: Ints,
    first: int,
    last: int,
    losses: Floats,
    tiny: float,
) -> None:
    layers, deltas, m, real = plan.layers, buffers.deltas, last - first, theta.dtype.type
    depth, zero, small = len(layers) - 1, real(0), real(tiny)
    outputs = layers[depth, 0]
    for r in range(first, last):
        at, row = layers[depth, 1] + r * (outputs + 1), rows[r]
        y = window(deltas, at, outputs)
        if plan.coded:
            for k in range(outputs):
                y[k] = zero
            y[int(data.targets[row])] = 1
        else:
            for k in range(outputs):
                y[k] = data.targets[row * outputs + k]
        losses[r] = data.weights[row] * row_loss(plan.loss, window(buffers.values, at, outputs), y)
        share = real(data.weights[row] / len(rows))
        for k in range(outputs):
            y[k] = zero if abs(y[k]) < small else y[k] * share
    for i in range(depth - 1, 0, -1):
        d, n = layers[i, 0], layers[i + 1, 0]
        here, there = layers[i, 1] + first * (d + 1), layers[i + 1, 1] + first * (n + 1)
        after, W = (deltas, there, n + 1), (theta, layers[i, 2], n)
        gemm(plan.gemm, (False, True), (m, d, n), after, W, (deltas, here, d + 1))
        delta, slopes = window(deltas, here, m * (d + 1)), window(buffers.slopes, here, m * (d + 1))
        for j in range(len(delta)):
            product = delta[j] * slopes[j]
            delta[j] = zero if abs(product) < small else product


@jit_inner
def _gradient(
    data: Data,
    plan: Plan,
    buffers: Buffers,
    rows: Ints,
    i: int,
    top: int,
    height: int,
    key: Any,
    out: Floats,
) -> None:
    """Put in `out` the gradient of `height` rows of layer i's weights, from row `top`."""
    layers = plan.layers
    d, n = layers[i, 0], layers[i + 1, 0]
    if i > 0 or len(data.starts) == 0:
        A, D = (
            (buffers.values, layers[i, 1] + top, d + 1),
            (buffers.deltas, layers[i + 1, 1], n + 1),
        )
        gemm(plan.gemm, (True, False), (height, n, len(rows)), A, D, (out, 0, n))
        return
    for j in range(height * n):
        out[j] = 0
    mask, share = key_of(key, i), np.float32(plan.input_dropout)
    for r in range(len(rows)):
        delta = window(buffers.deltas, layers[1, 1] + r * (n + 1), n)
        low, end = data.starts[rows[r]], data.starts[rows[r] + 1]
        high = end
        while low < high:  # Bisect for the block's first column.
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if data.columns[middle] < top else (low, middle)
        for at in range(low, end):
            c = np.int64(data.columns[at])
            if c >= top + height:
                break
            x = _kept(data.values[at], share, mask, r * (d + 1) + c)
            _add_multiple(window(out, (c - top) * n, n), x, delta)
        if top + height > d:
            _add_multiple(window(out, (d - top) * n, n), 1.0, delta)


@jit_inner
def _kept(x: Any, share: Any, key: Any, position: int) -> float:
    """Return one input as `drop` would leave it."""
    return float(x * (1 / (1 - share)) if uniform_at(key, position) >= share else 0.0)


@jit_inner
def _add_multiple(total: Floats, factor: float, row: Floats) -> None:
    a = total.dtype.type(factor)
    for j in range(len(total)):
        total[j] += a * row[j]
