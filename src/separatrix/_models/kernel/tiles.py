"""Kernel values K(a, b) for two lists of rows, used as they are made.

A few rows b at a time are laid side by side in vector lanes, and the rows a stream past them as
they are stored. Each small tile of values is summed or kept while it is still in the core's first
cache, so no kernel matrix need exist, and nothing but the few rows is copied.
"""

from typing import NamedTuple

import numpy as np

from separatrix._core.types import Array, Floats, Ints
from separatrix._numerics import panels
from separatrix._numerics.panels import HEIGHT, PANEL_BYTES, SQUARE
from separatrix._numerics.pointers import window
from separatrix._numerics.rows import Rows
from separatrix._numerics.simd import LANE_BYTES, add_excess, add_scaled, store_lanes, zero_lanes
from separatrix._runtime.jit import jit_bare, jit_inline

LINEAR, POLY, SIGMOID, PRECOMPUTED = range(4)
# These are exponentials of a distance. ‖a − b‖² comes from a·b, and for sparse rows ‖a − b‖₁ from
# what each entry of a adds to ‖b‖₁, unless the rows are so long that those sums would cancel.
RBF, RBF_BY_DIFFERENCES, LAPLACIAN, LAPLACIAN_BY_EXCESS = range(4, 8)

# The rows a of one tile.
STRIP = 8 * HEIGHT


class Formula(NamedTuple):
    """A kernel as compiled code sees it, on rows that are scaled so that γ = 1."""

    kind: int
    degree: int
    coef0: float


class Across(NamedTuple):
    """Asks for sums[a] += Σ_b K(a, b) weights[b]."""

    weights: Floats
    sums: Floats


class Down(NamedTuple):
    """Asks for sums[outputs[p] × stride + b] += weights[p] K(a, b), for p in starts[a : a + 2]."""

    starts: Ints
    outputs: Ints
    weights: Floats
    sums: Floats
    stride: int


class Keep(NamedTuple):
    """Asks for store[slots[b] × stride + a] = K(a, b), where slots[b] ≥ 0."""

    slots: Ints
    store: Floats
    stride: int


# An empty first array asks for nothing.
NO_ACROSS = Across(np.empty(0), np.empty(0))
NO_DOWN = Down(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0), 0)
NO_KEEP = Keep(np.empty(0, np.int64), np.empty(0), 0)


class Scratch(NamedTuple):
    """One thread's working memory."""

    table: Floats  # the rows b, in lanes
    line_of: Array  # for sparse rows, where each column is in the table; line 0 is all zero
    tile: Floats
    weights: Floats  # those of `Across`, padded with zeros
    strip: Ints  # the rows a, padded to a multiple of HEIGHT
    offsets: Floats  # what each of them adds to its sums


def scratch_for(formula: Formula, B: Rows) -> Scratch:
    dtype, columns = B.dense.dtype, B.dense.shape[1]
    lanes = LANE_BYTES // dtype.itemsize
    lines = 0 if formula.kind == PRECOMPUTED else columns
    if B.is_sparse:
        lines = min(columns, lanes * int(np.diff(B.starts).max(initial=0)))
    return Scratch(
        table=_aligned((lines + 3) * lanes, dtype),
        line_of=np.zeros(columns if B.is_sparse else 0, np.uint32),
        tile=_aligned((2 * STRIP + 2) * lanes, dtype),
        weights=np.zeros(lanes),
        strip=np.zeros(STRIP, np.int64),
        offsets=np.zeros(STRIP, dtype),
    )


def _aligned(count: int, dtype: np.dtype) -> Floats:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(count + 16, dtype)
    first = -memory.__array_interface__["data"][0] % 64 // dtype.itemsize
    return memory[first : first + count]


@jit_inline
def _lay_dense(formula: Formula, B: Rows, ib: Ints, padded: int, table: Floats) -> None:
    """Fill the table with panels. Spare lanes repeat the last row."""
    columns, lanes = B.dense.shape[1], PANEL_BYTES // table.itemsize
    factor = -2.0 if formula.kind == RBF else 1.0
    for b in range(padded):
        row = ib[b if b < len(ib) else len(ib) - 1]
        source = window(B.dense, row * columns, columns)
        lane = window(table, b // lanes * lanes * (columns + 1) + b % lanes, (columns + 1) * lanes)
        for c in range(columns):
            lane[np.uint64(c * lanes)] = factor * source[c]
        lane[columns * lanes] = B.norms[row] if formula.kind == RBF else formula.coef0


@jit_inline
def _lay_sparse(formula: Formula, B: Rows, ib: Ints, scratch: Scratch) -> int:
    """Fill the table, and return the length used.

    Its lines are zeros, the rows' offsets, ones, and then each column that the rows use.
    """
    table, line_of = scratch.table, scratch.line_of
    lanes = LANE_BYTES // table.itemsize
    factor, used = -2.0 if formula.kind == RBF else 1.0, 3 * lanes
    for b in range(lanes):
        table[2 * lanes + b] = 1
    for b in range(len(ib)):
        size = 0.0
        for p in range(B.starts[ib[b]], B.starts[ib[b] + 1]):
            column = B.columns[p]
            if line_of[column] == 0:
                line_of[column] = used // lanes
                used += lanes
            table[line_of[column] * lanes + b] = factor * B.values[p]
            size += abs(B.values[p])
        if formula.kind != LAPLACIAN_BY_EXCESS:
            size = B.norms[ib[b]] if formula.kind == RBF else formula.coef0
        table[lanes + b] = size
    return used


@jit_inline
def _dense_sums(kind: int, A: Rows, height: int, padded: int, scratch: Scratch) -> None:
    lanes, lines = PANEL_BYTES // scratch.table.itemsize, A.dense.shape[1] + 1
    for a in range(0, height, HEIGHT):
        rows, offsets = window(scratch.strip, a, HEIGHT), window(scratch.offsets, a, HEIGHT)
        for b in range(0, padded, lanes):
            panel = window(scratch.table, b * lines, lanes * lines)
            out = window(scratch.tile, a * padded + b, HEIGHT * padded)
            if kind == LAPLACIAN:
                panels.block_of_distances(A.dense, rows, offsets, panel, out, padded)
            elif kind == RBF_BY_DIFFERENCES:
                panels.block_of_squares(A.dense, rows, offsets, panel, out, padded)
            else:
                panels.block_of_products(A.dense, rows, offsets, panel, out, padded)


@jit_inline
def _sparse_sums(kind: int, A: Rows, height: int, padded: int, scratch: Scratch) -> None:
    """Each entry of a row is one step in all lanes. A row's spare lanes give way to the next's."""
    table, line_of = scratch.table, scratch.line_of
    lanes = LANE_BYTES // table.itemsize
    for a in range(height):
        row, total = scratch.strip[a], zero_lanes(table)
        first, count = A.starts[row], A.starts[row + 1] - A.starts[row]
        values, columns = window(A.values, first, count), window(A.columns, first, count)
        if kind == LAPLACIAN_BY_EXCESS:
            for p in range(count):
                total = add_excess(total, values[p], table, line_of[columns[p]] * lanes)
        else:
            for p in range(count):
                total = add_scaled(total, values[p], table, line_of[columns[p]] * lanes)
        total = add_scaled(total, 1, table, lanes)
        total = add_scaled(total, scratch.offsets[a], table, 2 * lanes)
        store_lanes(total, scratch.tile, a * padded)


@jit_inline
def _entry(kind: int, A: Rows, i: int, B: Rows, j: int) -> float:
    """Read a precomputed value, or merge two sparse rows into their distance."""
    if kind == PRECOMPUTED:
        return B.dense[j, i]  # type: ignore[no-any-return]
    p, p_stop, q, q_stop = A.starts[i], A.starts[i + 1], B.starts[j], B.starts[j + 1]
    total, past_the_end = 0.0, A.dense.shape[1]
    while p < p_stop or q < q_stop:
        left = A.columns[p] if p < p_stop else past_the_end
        right = B.columns[q] if q < q_stop else past_the_end
        difference = 0.0
        if left <= right:
            difference += A.values[p]
            p += 1
        if right <= left:
            difference -= B.values[q]
            q += 1
        total += abs(difference) if kind == LAPLACIAN else difference * difference
    return total


@jit_inline
def _finish(formula: Formula, values: Floats, spare: Floats) -> None:
    """Turn products or distances into kernel values."""
    kind = formula.kind
    if kind in (POLY, SIGMOID):
        for k in range(len(values)):
            spare[k] = values[k]
            values[k] = 1 if kind == POLY else values[k] + values[k]
    if kind >= RBF or kind == SIGMOID:
        panels.decay_all(values)
    if kind == SIGMOID:  # tanh |x| = (1 − e) / (1 + e), with e = exp(−2|x|).
        for k in range(len(values)):
            size = (np.float32(1) - values[k]) / (np.float32(1) + values[k])
            values[k] = -size if spare[k] < 0 else size
    exponent = formula.degree if kind == POLY else 0
    while exponent > 0:  # By repeated squaring.
        for k in range(len(values)):
            values[k] = values[k] * spare[k] if exponent & 1 else values[k]
            spare[k] *= spare[k]
        exponent >>= 1


@jit_inline
def _keep(
    keep: Keep,
    left: int,
    width: int,
    top: int,
    height: int,
    padded: int,
    tile: Floats,
    spare: Floats,
) -> None:
    for first in range(0, width, SQUARE):
        turned = False
        for b in range(first, first + SQUARE if first + SQUARE < width else width):
            if keep.slots[left + b] < 0:
                continue
            for a in range(0, 0 if turned else STRIP, SQUARE):
                square = window(tile, a * padded + first, 0)
                panels.transpose_square(square, padded, window(spare, a, 0), STRIP)
            turned, column = True, window(spare, (b - first) * STRIP, height)
            kept = window(keep.store, keep.slots[left + b] * keep.stride + top, height)
            for a in range(height):
                kept[a] = column[a]
            # So many short runs are more than the processor can foresee.
            for a in range(STRIP, 2 * STRIP, 64 // tile.itemsize):
                panels.prefetch(kept, a)


@jit_bare
def sweep(
    formula: Formula,
    A: Rows,
    ia: Ints,
    B: Rows,
    ib: Ints,
    scratch: Scratch,
    across: Across,
    down: Down,
    keep: Keep,
) -> None:
    """Do what is asked with K(A[ia[a]], B[ib[b]]). A precomputed kernel is B[ib[b], ia[a]]."""
    kind, tile, is_sparse = formula.kind, scratch.tile, len(A.starts) > 0
    lanes, panel = LANE_BYTES // tile.itemsize, PANEL_BYTES // tile.itemsize
    singly = kind == PRECOMPUTED or (is_sparse and kind in (LAPLACIAN, RBF_BY_DIFFERENCES))
    spare = window(tile, (STRIP + 2) * lanes, STRIP * lanes)
    for left in range(0, len(ib), lanes):
        width = lanes if left + lanes < len(ib) else len(ib) - left
        padded, few, used = (width + panel - 1) // panel * panel, window(ib, left, width), 0
        if not singly:
            if is_sparse:
                used = _lay_sparse(formula, B, few, scratch)
            else:
                _lay_dense(formula, B, few, padded, scratch.table)
        for b in range(padded if len(across.weights) else 0):
            scratch.weights[b] = across.weights[left + b] if b < width else 0.0

        for top in range(0, len(ia), STRIP):
            height = STRIP if top + STRIP < len(ia) else len(ia) - top
            for a in range(STRIP):
                row = scratch.strip[a] = ia[top + a if a < height else top]
                scratch.offsets[a] = A.norms[row] if kind == RBF else 0
            if singly:
                for b in range(padded):
                    for a in range(height):
                        j = few[b if b < width else 0]
                        tile[a * padded + b] = _entry(kind, A, scratch.strip[a], B, j)
            elif is_sparse:
                _sparse_sums(kind, A, height, padded, scratch)
            else:
                _dense_sums(kind, A, height, padded, scratch)
            size = height * padded
            _finish(formula, window(tile, 0, size), spare)

            for a in range(height if len(across.weights) else 0):
                values = window(tile, a * padded, padded)
                across.sums[top + a] += panels.weighted_sum(values, scratch.weights)
            for a in range(height if top + 1 < len(down.starts) else 0):
                values = window(tile, a * padded, width)
                for p in range(down.starts[top + a], down.starts[top + a + 1]):
                    sums = window(down.sums, down.outputs[p] * down.stride + left, width)
                    weight = down.weights[p]
                    for b in range(width):
                        sums[b] += weight * values[b]
            if len(keep.slots):
                _keep(keep, left, width, top, height, padded, tile, spare)

        for k in range(used):
            scratch.table[k] = 0
        for b in range(width if used else 0):
            for p in range(B.starts[few[b]], B.starts[few[b] + 1]):
                scratch.line_of[B.columns[p]] = 0
