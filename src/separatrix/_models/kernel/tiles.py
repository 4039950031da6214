"""Compiled kernel values K(a, b) for two lists of rows, fused with what is done with them.

As in a BLAS matrix product, a batch of rows b is packed side by side in SIMD lanes, and the
rows a stream past them as they are stored. Each small tile of values is summed or stored while it
is still in the L1 cache. So no kernel matrix need exist, and only the batch is copied.
"""

from typing import NamedTuple

import numpy as np

from separatrix._core.types import Array, Floats, Ints
from separatrix._models.kernel.formula import (
    EXP,
    L1,
    L1_SPARSE,
    LOOKUP,
    POWER,
    SQUARED_L2,
    SQUARED_L2_BY_DOT,
    SQUARED_L2_OF_INTEGERS,
    TANH,
    Formula,
)
from separatrix._numerics import panels
from separatrix._numerics.aligned import aligned_zeros
from separatrix._numerics.exponential import exp_neg_inplace
from separatrix._numerics.panels import HEIGHT, PANEL_BYTES, SQUARE
from separatrix._numerics.pointers import window
from separatrix._numerics.rows import DenseOrCSR
from separatrix._numerics.simd import LANE_BYTES, add_l1_change, add_scaled, store_lanes, zero_lanes
from separatrix._runtime.jit import jit_inline, jit_no_alloc

# The rows a of one tile.
TILE_ROWS = 8 * HEIGHT
# The rows b of one panel of integers.
_WORD_LANES = PANEL_BYTES // 4


class MatVec(NamedTuple):
    """Output: out[a] += Σ_b K(a, b) weights[b]."""

    weights: Floats
    out: Floats


class SparseProduct(NamedTuple):
    """Output: out[j × stride + b] += Σ_a W[a, j] K(a, b), for a matrix W in CSR form."""

    indptr: Ints
    indices: Ints
    data: Floats
    out: Floats
    stride: int


class Store(NamedTuple):
    """Output: out[slots[b] × stride + a] = K(a, b), where slots[b] ≥ 0."""

    slots: Ints
    out: Floats
    stride: int


# An empty first array disables that output.
_INTS, _FLOATS = np.empty(0, np.int64), np.empty(0)
NO_MATVEC = MatVec(_FLOATS, _FLOATS)
NO_SPARSE_PRODUCT = SparseProduct(_INTS, _INTS, _FLOATS, _FLOATS, 0)
NO_STORE = Store(_INTS, _FLOATS, 0)


class Scratch(NamedTuple):
    """One thread's working memory."""

    packed: Floats  # the rows b, as a vector of lanes for each column
    packed_words: Array  # the same, for integers
    vector_of: Array  # for sparse rows, which vector has each column; vector 0 is all zero
    tile: Floats
    weights: Floats  # those of `MatVec`, padded with zeros
    tile_rows: Ints  # the rows a, padded to a multiple of HEIGHT
    offsets: Floats  # what each of them adds to its distance


def new_scratch(formula: Formula, B: DenseOrCSR) -> Scratch:
    dtype, columns = B.dense.dtype, B.dense.shape[1]
    lanes = LANE_BYTES // dtype.itemsize
    words = (columns + 3) // 2 if formula.base_op == SQUARED_L2_OF_INTEGERS else 0
    vectors = 0 if formula.base_op == LOOKUP or words else columns
    if B.is_sparse:
        vectors = min(columns, lanes * int(np.diff(B.indptr).max(initial=0)))
    return Scratch(
        packed=aligned_zeros(((vectors + 3) * lanes,), dtype),
        packed_words=aligned_zeros((words * lanes,), np.uint32),
        vector_of=np.zeros(columns if B.is_sparse else 0, np.uint32),
        tile=aligned_zeros(((2 * TILE_ROWS + 2) * lanes,), dtype),
        weights=np.zeros(lanes),
        tile_rows=np.zeros(TILE_ROWS, np.int64),
        offsets=np.zeros(TILE_ROWS, dtype),
    )


@jit_inline
def _pack_dense(formula: Formula, B: DenseOrCSR, ib: Ints, padded: int, packed: Floats) -> None:
    """Pack the rows into panels. Spare lanes repeat the last row."""
    columns, lanes = B.dense.shape[1], PANEL_BYTES // packed.itemsize
    by_dot = formula.base_op == SQUARED_L2_BY_DOT
    factor = -2.0 if by_dot else 1.0
    for b in range(padded):
        row = ib[b if b < len(ib) else len(ib) - 1]
        source = window(B.dense, row * columns, columns)
        lane = window(packed, b // lanes * lanes * (columns + 1) + b % lanes, (columns + 1) * lanes)
        for c in range(columns):
            lane[np.uint64(c * lanes)] = factor * source[c]
        lane[columns * lanes] = B.squared_norms[row] if by_dot else formula.coef0


@jit_inline
def _pack_integers(B: DenseOrCSR, ib: Ints, padded: int, packed: Array) -> None:
    """Pack −2 times the rows into panels, and then their squared norms."""
    words = (B.dense.shape[1] + 3) // 2
    for b in range(padded):
        source = window(B.indices, ib[b if b < len(ib) else len(ib) - 1] * words, words)
        size = words * _WORD_LANES
        lane = window(packed, b // _WORD_LANES * size + b % _WORD_LANES, size)
        for c in range(words - 1):
            pair = np.int64(source[c])
            lane[np.uint64(c * _WORD_LANES)] = -2 * (pair & -0x10000) | -2 * pair & 0xFFFF
        lane[np.uint64((words - 1) * _WORD_LANES)] = source[words - 1]


@jit_inline
def _pack_sparse(formula: Formula, B: DenseOrCSR, ib: Ints, scratch: Scratch) -> int:
    """Pack the rows, and return the length used.

    The vectors are zeros, the rows' offsets, ones, and then each column that the rows use.
    """
    packed, vector_of = scratch.packed, scratch.vector_of
    lanes = LANE_BYTES // packed.itemsize
    factor, used = -2.0 if formula.base_op == SQUARED_L2_BY_DOT else 1.0, 3 * lanes
    for b in range(lanes):
        packed[2 * lanes + b] = 1
    for b in range(len(ib)):
        offset = 0.0
        for p in range(B.indptr[ib[b]], B.indptr[ib[b] + 1]):
            column = B.indices[p]
            if vector_of[column] == 0:
                vector_of[column] = used // lanes
                used += lanes
            packed[vector_of[column] * lanes + b] = factor * B.data[p]
            offset += abs(B.data[p])
        if formula.base_op != L1_SPARSE:
            offset = (
                B.squared_norms[ib[b]] if formula.base_op == SQUARED_L2_BY_DOT else formula.coef0
            )
        packed[lanes + b] = offset
    return used


@jit_inline
def _dense_base_op(base_op: int, A: DenseOrCSR, height: int, padded: int, scratch: Scratch) -> None:
    lanes, vectors = PANEL_BYTES // scratch.packed.itemsize, A.dense.shape[1] + 1
    for a in range(0, height, HEIGHT):
        rows, offsets = window(scratch.tile_rows, a, HEIGHT), window(scratch.offsets, a, HEIGHT)
        for b in range(0, padded, lanes):
            panel = window(scratch.packed, b * vectors, lanes * vectors)
            out = window(scratch.tile, a * padded + b, HEIGHT * padded)
            if base_op == L1:
                panels.block_of_l1(A.dense, rows, offsets, panel, out, padded)
            elif base_op == SQUARED_L2:
                panels.block_of_squared_l2(A.dense, rows, offsets, panel, out, padded)
            else:
                panels.block_of_products(A.dense, rows, offsets, panel, out, padded)


@jit_inline
def _integer_base_op(A: DenseOrCSR, height: int, padded: int, scratch: Scratch) -> None:
    words = (A.dense.shape[1] + 3) // 2
    for a in range(0, height, HEIGHT):
        rows = window(scratch.tile_rows, a, HEIGHT)
        for b in range(0, padded, _WORD_LANES):
            panel = window(scratch.packed_words, b * words, 0)
            out = window(scratch.tile, a * padded + b, 0)
            panels.block_of_integers(A.indices, words, rows, panel, out, padded)


@jit_inline
def _sparse_base_op(
    base_op: int, A: DenseOrCSR, height: int, padded: int, scratch: Scratch
) -> None:
    """Each stored entry is one step in all lanes. The next row overwrites any spare lanes."""
    packed, vector_of = scratch.packed, scratch.vector_of
    lanes = LANE_BYTES // packed.itemsize
    for a in range(height):
        row, total = scratch.tile_rows[a], zero_lanes(packed)
        first, count = A.indptr[row], A.indptr[row + 1] - A.indptr[row]
        values, columns = window(A.data, first, count), window(A.indices, first, count)
        if base_op == L1_SPARSE:
            for p in range(count):
                total = add_l1_change(total, values[p], packed, vector_of[columns[p]] * lanes)
        else:
            for p in range(count):
                total = add_scaled(total, values[p], packed, vector_of[columns[p]] * lanes)
        total = add_scaled(total, 1, packed, lanes)
        total = add_scaled(total, scratch.offsets[a], packed, 2 * lanes)
        store_lanes(total, scratch.tile, a * padded)


@jit_inline
def _entry(base_op: int, A: DenseOrCSR, i: int, B: DenseOrCSR, j: int) -> float:
    """Read a precomputed value, or merge two sparse rows into their distance."""
    if base_op == LOOKUP:
        return B.dense[j, i]  # type: ignore[no-any-return]
    p, p_stop, q, q_stop = A.indptr[i], A.indptr[i + 1], B.indptr[j], B.indptr[j + 1]
    total, past_the_end = 0.0, A.dense.shape[1]
    while p < p_stop or q < q_stop:
        left = A.indices[p] if p < p_stop else past_the_end
        right = B.indices[q] if q < q_stop else past_the_end
        difference = 0.0
        if left <= right:
            difference += A.data[p]
            p += 1
        if right <= left:
            difference -= B.data[q]
            q += 1
        total += abs(difference) if base_op == L1 else difference * difference
    return total


@jit_inline
def _transform(formula: Formula, values: Floats, spare: Floats) -> None:
    """Turn products or distances into kernel values."""
    transform = formula.transform
    if transform in (POWER, TANH):
        for k in range(len(values)):
            spare[k] = values[k]
            values[k] = 1 if transform == POWER else values[k] + values[k]
    for k in range(len(values) if formula.gamma != 1 else 0):
        values[k] *= values.dtype.type(formula.gamma)
    if transform in (EXP, TANH):
        exp_neg_inplace(values)
    if transform == TANH:  # tanh |x| = (1 − e) / (1 + e), with e = exp(−2|x|).
        for k in range(len(values)):
            size = (np.float32(1) - values[k]) / (np.float32(1) + values[k])
            values[k] = -size if spare[k] < 0 else size
    exponent = formula.degree if transform == POWER else 0
    while exponent > 0:  # By repeated squaring.
        for k in range(len(values)):
            values[k] = values[k] * spare[k] if exponent & 1 else values[k]
            spare[k] *= spare[k]
        exponent >>= 1


@jit_inline
def _store(
    store: Store,
    left: int,
    width: int,
    top: int,
    height: int,
    padded: int,
    tile: Floats,
    spare: Floats,
) -> None:
    """Copy the tile's columns to their slots, transposing a few at a time in `spare`."""
    for first in range(0, width, SQUARE):
        transposed = False
        for b in range(first, first + SQUARE if first + SQUARE < width else width):
            if store.slots[left + b] < 0:
                continue
            for a in range(0, 0 if transposed else TILE_ROWS, SQUARE):
                square = window(tile, a * padded + first, 0)
                panels.transpose_square(square, padded, window(spare, a, 0), TILE_ROWS)
            transposed, column = True, window(spare, (b - first) * TILE_ROWS, height)
            target = window(store.out, store.slots[left + b] * store.stride + top, height)
            for a in range(height):
                target[a] = column[a]
            # So many short runs are more than the hardware prefetcher can follow.
            for a in range(TILE_ROWS, 2 * TILE_ROWS, 64 // tile.itemsize):
                panels.prefetch(target, a)


@jit_no_alloc
def evaluate(
    formula: Formula,
    A: DenseOrCSR,
    ia: Ints,
    B: DenseOrCSR,
    ib: Ints,
    scratch: Scratch,
    matvec: MatVec,
    product: SparseProduct,
    store: Store,
) -> None:
    """Compute K(A[ia[a]], B[ib[b]]) once, and use it in each of the three ways that is asked for.

    A precomputed kernel is read from B[ib[b], ia[a]]. No bounds are checked.
    """
    base_op, tile, is_sparse = formula.base_op, scratch.tile, len(A.indptr) > 0
    lanes, is_integer = LANE_BYTES // tile.itemsize, base_op == SQUARED_L2_OF_INTEGERS
    panel = _WORD_LANES if is_integer else PANEL_BYTES // tile.itemsize
    by_entry = base_op == LOOKUP or (is_sparse and base_op in (L1, SQUARED_L2))
    spare = window(tile, (TILE_ROWS + 2) * lanes, TILE_ROWS * lanes)
    for left in range(0, len(ib), lanes):
        width = lanes if left + lanes < len(ib) else len(ib) - left
        padded, batch, used = (width + panel - 1) // panel * panel, window(ib, left, width), 0
        if not by_entry:
            if is_sparse:
                used = _pack_sparse(formula, B, batch, scratch)
            elif is_integer:
                _pack_integers(B, batch, padded, scratch.packed_words)
            else:
                _pack_dense(formula, B, batch, padded, scratch.packed)
        for b in range(padded if len(matvec.weights) else 0):
            scratch.weights[b] = matvec.weights[left + b] if b < width else 0.0

        for top in range(0, len(ia), TILE_ROWS):
            height = TILE_ROWS if top + TILE_ROWS < len(ia) else len(ia) - top
            for a in range(TILE_ROWS):
                row = scratch.tile_rows[a] = ia[top + a if a < height else top]
                scratch.offsets[a] = A.squared_norms[row] if base_op == SQUARED_L2_BY_DOT else 0
            if by_entry:
                for b in range(padded):
                    for a in range(height):
                        j = batch[b if b < width else 0]
                        tile[a * padded + b] = _entry(base_op, A, scratch.tile_rows[a], B, j)
            elif is_sparse:
                _sparse_base_op(base_op, A, height, padded, scratch)
            elif is_integer:
                _integer_base_op(A, height, padded, scratch)
            else:
                _dense_base_op(base_op, A, height, padded, scratch)
            size = height * padded
            _transform(formula, window(tile, 0, size), spare)

            for a in range(height if len(matvec.weights) else 0):
                values = window(tile, a * padded, padded)
                matvec.out[top + a] += panels.weighted_sum(values, scratch.weights)
            for a in range(height if top + 1 < len(product.indptr) else 0):
                values = window(tile, a * padded, width)
                for p in range(product.indptr[top + a], product.indptr[top + a + 1]):
                    sums = window(product.out, product.indices[p] * product.stride + left, width)
                    weight = product.data[p]
                    for b in range(width):
                        sums[b] += weight * values[b]
            if len(store.slots):
                _store(store, left, width, top, height, padded, tile, spare)

        for k in range(used):
            scratch.packed[k] = 0
        for b in range(width if used else 0):
            for p in range(B.indptr[batch[b]], B.indptr[batch[b] + 1]):
                scratch.vector_of[B.indices[p]] = 0
