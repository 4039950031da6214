"""A run of minibatch steps in one compiled call, which any number of threads may join.

A step has up to three phases, each split into tasks:

1. A shard of the batch's rows goes forward and back through all the layers.
2. A block of one layer's weights gets its gradient, and its update while that is in the cache.
   An embedding is one more block.
3. A layer's weights are projected onto the max-norm constraint, and added to their moving average.

Threads take the tasks from an atomic counter. The split depends only on the shapes, so the result
is bit for bit the same for any number of threads.
A layer's values end in a column of ones, which makes the biases a last row of weights.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.neural.pointwise import activate, drop, row_loss
from separatrix._models.neural.solvers.curves import (
    Curves,
    embed,
    embedding_gradient,
    refresh_tables,
)
from separatrix._numerics.masked_product import add_masked_product
from separatrix._numerics.pointers import gemm, window
from separatrix._numerics.random import key_of, uniform_at
from separatrix._numerics.simd import LANE_BYTES
from separatrix._numerics.updates import UpdateRule, project_max_norm, update
from separatrix._runtime.atomics import DONE, TAKEN, fetch_add, wait_until_done
from separatrix._runtime.jit import jit, jit_inner

# The weights after step t count in the average as about t to this power, so the average spans a
# fixed share of a run of any length. This is Shamir and Zhang's polynomial-decay averaging.
AVERAGING_POWER = 3


class Data(NamedTuple):
    values: Floats  # of X, by rows: all of them, or with `starts` those of a CSR matrix
    columns: Ints
    starts: Ints
    targets: Floats
    weights: Floats


class StepPlan(NamedTuple):
    # For each layer: width, offset in the buffers, offset in θ of its next weights, and whether its
    # values are mostly zero.
    layers: Ints
    blocks: Ints  # for each block: layer, first row of its weights, number of rows
    batch: int
    shards: int
    activation: int
    loss: int
    is_multiclass: bool
    input_dropout: float
    dropout: float
    max_norm: float
    l2: float  # the penalty on a batch's summed loss
    seed: int
    gemm: int
    yield_address: int


class Buffers(NamedTuple):
    values: Floats
    derivatives: Floats
    deltas: Floats
    average: Floats  # of θ; empty if none is kept


@jit
def take_steps(
    data: Data,
    plan: StepPlan,
    rule: UpdateRule,
    buffers: Buffers,
    curves: Curves,
    theta: Floats,
    moments: Floats,
    order: Ints,
    losses: Floats,
    rate: float,
    steps_before: int,
    steps_averaged: int,
    counters: Ints,
    scratch: Floats,
) -> None:
    """Step through the rows in `order`, and store their losses. Only `scratch` is private."""
    layers, batch, shards = plan.layers, plan.batch, plan.shards
    blocks_end, depth = shards + len(plan.blocks), len(layers) - 1
    updates_end = blocks_end + (len(curves.gains) > 0)
    tasks = updates_end + (depth if plan.max_norm < math.inf or len(buffers.average) else 0)
    while True:
        task_number = fetch_add(counters, TAKEN, 1)
        step, task = task_number // tasks, task_number % tasks
        size = len(order) - step * batch
        if size <= 0:
            return
        size = batch if size > batch else size
        rows, t = window(order, step * batch, size), steps_before + step + 1
        key = key_of(plan.seed, t)
        phase_start = 0 if task < shards else (shards if task < updates_end else updates_end)
        wait_until_done(counters, step * tasks + phase_start, plan.yield_address)

        eta = rate
        if rule.adam:
            eta *= math.sqrt(1 - rule.beta_2 ** float(t)) / (1 - rule.momentum ** float(t))
        if task < shards:
            first, last = size * task // shards, size * (task + 1) // shards
            _forward(data, plan, buffers, curves, theta, rows, first, last, key)
            batch_losses = window(losses, step * batch, size)
            lowest = 0 if len(curves.gains) else 1
            _backward(
                data, plan, buffers, theta, rows, first, last, lowest, batch_losses, rule.tiny
            )
        elif task < blocks_end:
            block = task - shards
            i, top, height = plan.blocks[block, 0], plan.blocks[block, 1], plan.blocks[block, 2]
            _gradient(data, plan, buffers, rows, i, top, height, key, scratch)
            n = layers[i + 1, 0]
            weights = (height - (top + height > layers[i, 0])) * n
            for is_bias in range(2):
                skip, length = (weights, height * n - weights) if is_bias else (0, weights)
                at = layers[i, 2] + top * n + skip
                g, w = window(scratch, skip, length), window(theta, at, length)
                m, v = window(moments, at, length), window(moments, len(theta) + at, length)
                update(rule, eta, 0.0 if is_bias else plan.l2 / size, g, w, m, v)
        elif task < updates_end:
            at, length = layers[depth, 2], len(theta) - layers[depth, 2]
            g, w = window(scratch, 0, length), window(theta, at, length)
            m, v = window(moments, at, length), window(moments, len(theta) + at, length)
            embedding_gradient(curves, w, data.values, rows, buffers.deltas, g)
            update(rule, eta, plan.l2 / size, g, w, m, v)
            refresh_tables(curves, w)
        else:
            i = task - updates_end
            at = layers[i, 2]
            if plan.max_norm < math.inf:
                W = window(theta, at, layers[i, 0] * layers[i + 1, 0])
                project_max_norm(W, window(scratch, 0, layers[i + 1, 0]), plan.max_norm)
            if len(buffers.average):
                length = (layers[i + 1, 2] if i + 1 < depth else len(theta)) - at
                share = (AVERAGING_POWER + 1) / (AVERAGING_POWER + 1 + steps_averaged + step)
                _move_towards(window(buffers.average, at, length), share, window(theta, at, length))
        fetch_add(counters, DONE, 1)


@jit_inner
def _forward(
    data: Data,
    plan: StepPlan,
    buffers: Buffers,
    curves: Curves,
    theta: Floats,
    rows: Ints,
    first: int,
    last: int,
    key: Any,
) -> None:
    layers, values, m = plan.layers, buffers.values, last - first
    for i in range(len(layers) - 1):
        d, n = layers[i, 0], layers[i + 1, 0]
        x_at, z_at = layers[i, 1] + first * (d + 1), layers[i + 1, 1] + first * (n + 1)
        mask, dropout = key_of(key, i), np.float32(plan.dropout if i else plan.input_dropout)
        if i == 0 and len(data.starts):
            for r in range(first, last):
                z = window(values, layers[1, 1] + r * (n + 1), n)
                for j in range(n):
                    z[j] = theta[d * n + j]
                for at in range(data.starts[rows[r]], data.starts[rows[r] + 1]):
                    c = np.int64(data.columns[at])
                    x = _after_dropout(data.values[at], dropout, mask, r * (d + 1) + c)
                    _add_multiple(z, x, window(theta, c * n, n))
            continue
        x = window(values, x_at, m * (d + 1))
        derivatives = window(buffers.derivatives, x_at, m * (d + 1))
        if i > 0:
            activate(plan.activation, x, derivatives)
        elif len(curves.gains):
            for r in range(m):
                source = window(data.values, rows[first + r] * curves.n_columns, curves.n_columns)
                embed(curves, source, window(x, r * (d + 1), d))
            for j in range(len(derivatives)):
                derivatives[j] = 1
        else:
            for r in range(m):
                source = window(data.values, rows[first + r] * d, d)
                copy = window(x, r * (d + 1), d)
                for j in range(d):
                    copy[j] = source[j]
        if dropout > 0:
            drop(x, dropout, mask, first * (d + 1))
            if i > 0 or len(curves.gains):
                drop(derivatives, dropout, mask, first * (d + 1))
        for r in range(m):
            x[r * (d + 1) + d] = 1
        A, W, Z = (values, x_at, d + 1), (theta, layers[i, 2], n), (values, z_at, n + 1)
        _product(plan, i, np.bool_(False), (m, n, d + 1), A, W, Z)


@jit_inner
def _backward(
    data: Data,
    plan: StepPlan,
    buffers: Buffers,
    theta: Floats,
    rows: Ints,
    first: int,
    last: int,
    lowest: int,
    losses: Floats,
    tiny: float,
) -> None:
    """Store the rows' losses, and their deltas down to layer `lowest`."""
    layers, deltas, m, real = plan.layers, buffers.deltas, last - first, theta.dtype.type
    depth, zero, small = len(layers) - 1, real(0), real(tiny)
    outputs = layers[depth, 0]
    for r in range(first, last):
        at, row = layers[depth, 1] + r * (outputs + 1), rows[r]
        y = window(deltas, at, outputs)
        if plan.is_multiclass:
            for k in range(outputs):
                y[k] = zero
            y[int(data.targets[row])] = 1
        else:
            for k in range(outputs):
                y[k] = data.targets[row * outputs + k]
        losses[r] = data.weights[row] * row_loss(plan.loss, window(buffers.values, at, outputs), y)
        weight = real(data.weights[row] / len(rows))
        for k in range(outputs):
            y[k] = zero if abs(y[k]) < small else y[k] * weight
    for i in range(depth - 1, lowest - 1, -1):
        d, n = layers[i, 0], layers[i + 1, 0]
        x_at, z_at = layers[i, 1] + first * (d + 1), layers[i + 1, 1] + first * (n + 1)
        after, W = (deltas, z_at, n + 1), (theta, layers[i, 2], n)
        gemm(plan.gemm, (False, True), (m, d, n), after, W, (deltas, x_at, d + 1))
        delta = window(deltas, x_at, m * (d + 1))
        derivatives = window(buffers.derivatives, x_at, m * (d + 1))
        for j in range(len(delta)):
            product = delta[j] * derivatives[j]
            delta[j] = zero if abs(product) < small else product


@jit_inner
def _gradient(
    data: Data,
    plan: StepPlan,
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
        A = buffers.values, layers[i, 1] + top, d + 1
        D = buffers.deltas, layers[i + 1, 1], n + 1
        _product(plan, i, np.bool_(True), (height, n, len(rows)), A, D, (out, np.int64(0), n))
        return
    for j in range(height * n):
        out[j] = 0
    mask, dropout = key_of(key, i), np.float32(plan.input_dropout)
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
            x = _after_dropout(data.values[at], dropout, mask, r * (d + 1) + c)
            _add_multiple(window(out, (c - top) * n, n), x, delta)
        if top + height > d:
            _add_multiple(window(out, (d - top) * n, n), 1.0, delta)


@jit_inner
def _product(plan: StepPlan, i: int, transposed: Any, shape: Any, A: Any, B: Any, C: Any) -> None:
    """Set C to A B, or AᵀB, where A has the values of layer i."""
    (m, n, k), lanes = shape, LANE_BYTES // C[0].itemsize
    masked = n // lanes * lanes * plan.layers[i, 3]
    if masked:
        for r in range(m):
            row = window(C[0], C[1] + r * C[2], masked)
            for j in range(masked):
                row[j] = 0
        add_masked_product(transposed, m, masked, k, A, B, C)
    if masked < n:
        B, C = (B[0], B[1] + masked, B[2]), (C[0], C[1] + masked, C[2])
        gemm(plan.gemm, (transposed, False), (m, n - masked, k), A, B, C)


@jit_inner
def _after_dropout(x: Any, dropout: Any, key: Any, position: int) -> float:
    """Return one input as `drop` would leave it."""
    return float(x * (1 / (1 - dropout)) if uniform_at(key, position) >= dropout else 0.0)


@jit_inner
def _add_multiple(total: Floats, factor: float, row: Floats) -> None:
    a = total.dtype.type(factor)
    for j in range(len(total)):
        total[j] += a * row[j]


@jit_inner
def _move_towards(average: Floats, share: float, weights: Floats) -> None:
    a, small = average.dtype.type(share), average.dtype.type(1e-20)
    for j in range(len(average)):
        moved = average[j] + a * (weights[j] - average[j])
        average[j] = moved if abs(moved) > small else weights[j]  # Avoids denormal numbers.
