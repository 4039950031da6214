"""Inner products and distances between two lists of rows: out[a, b] for A[ia[a]] and B[ib[b]]."""

import numpy as np

from separatrix._math.lanes import (
    LANE_BYTES,
    add_distance,
    add_excess,
    add_scaled,
    store_lanes,
    zero_lanes,
)
from separatrix._math.rows import Rows
from separatrix._runtime.jit import jit_inner
from separatrix._types import Floats, Ints


@jit_inner
def span(starts: Ints, row: int) -> range:
    """Return a CSR row's positions. Being unsigned, they need no test for a negative index."""
    return range(np.uint64(starts[row]), np.uint64(starts[row + 1]))


@jit_inner
def _gather(X: Floats, index: Ints) -> Floats:
    """Return X[index], as a view if the rows are consecutive."""
    first, n = index[0], len(index)
    jumps = 0
    for k in range(n):
        jumps += index[k] != first + k
    if jumps == 0:
        return X[first : first + n]
    out = np.empty((n, X.shape[1]), X.dtype)
    for k in range(n):
        source, target = X[index[k]], out[k]
        for c in range(len(source)):
            target[c] = source[c]
    return out


@jit_inner
def dense_products(A: Rows, ia: Ints, B: Rows, ib: Ints, out: Floats) -> None:
    np.dot(_gather(A.dense, ia), _gather(B.dense, ib).T, out)


@jit_inner
def sparse_products(A: Rows, ia: Ints, B: Rows, ib: Ints, excess: bool, out: Floats) -> None:
    """Spread a few rows of B over a dense table, so that each entry of A is one vector step.

    With `excess`, give ‖a − b‖₁ − ‖b‖₁, which like a·b is a sum over the entries of a alone.
    """
    lanes = LANE_BYTES // out.itemsize
    # The table has a line for each column that A uses. Line 0 takes the others, and is not read.
    line_of = np.zeros(A.dense.shape[1], np.int32)
    size = lanes
    for i in ia:
        for p in span(A.starts, i):
            if line_of[A.columns[p]] == 0:
                line_of[A.columns[p]] = size
                size += lanes
    table, spare = np.zeros(size, out.dtype), np.empty(lanes, out.dtype)
    for left in range(0, len(ib), lanes):
        width = min(lanes, len(ib) - left)
        for lane in range(width):
            for p in span(B.starts, ib[left + lane]):
                table[np.uint32(line_of[B.columns[p]] + lane)] = B.values[p]
        for a in range(len(ia)):
            total = zero_lanes(out)
            if excess:
                for p in span(A.starts, ia[a]):
                    total = add_excess(total, A.values[p], table, line_of[A.columns[p]])
            else:
                for p in span(A.starts, ia[a]):
                    total = add_scaled(total, A.values[p], table, line_of[A.columns[p]])
            if width == lanes:
                store_lanes(total, out, a * len(ib) + left)
            else:
                store_lanes(total, spare, 0)
                for lane in range(width):
                    out[a, left + lane] = spare[lane]
        for lane in range(width):
            for p in span(B.starts, ib[left + lane]):
                table[np.uint32(line_of[B.columns[p]] + lane)] = 0


@jit_inner
def add_sizes(B: Rows, ib: Ints, out: Floats) -> None:
    """Turn the excesses of `sparse_products` into distances."""
    sizes = np.zeros(len(ib), out.dtype)
    for b in range(len(ib)):
        for p in span(B.starts, ib[b]):
            sizes[b] += abs(B.values[p])
    for a in range(len(out)):
        row = out[a]
        for b in range(len(row)):
            row[b] = abs(row[b] + sizes[b])


@jit_inner
def dense_absolute_distances(A: Rows, ia: Ints, B: Rows, ib: Ints, out: Floats) -> None:
    lanes, columns = LANE_BYTES // out.itemsize, A.dense.shape[1]
    table, totals = np.zeros(columns * lanes, out.dtype), np.empty(lanes, out.dtype)
    for left in range(0, len(ib), lanes):
        width = min(lanes, len(ib) - left)
        for lane in range(width):
            for c in range(columns):
                table[c * lanes + lane] = B.dense[ib[left + lane], c]
        for a in range(len(ia)):
            x, total = A.dense[ia[a]], zero_lanes(out)
            for c in range(len(x)):
                total = add_distance(total, x[c], table, c * lanes)
            store_lanes(total, totals, 0)
            row = out[a, left : left + width]
            for lane in range(len(row)):
                row[lane] = totals[lane]


@jit_inner
def dense_squared_distances(A: Rows, ia: Ints, B: Rows, ib: Ints, out: Floats) -> None:
    """Sum the squared differences, which unlike ‖a‖² + ‖b‖² − 2a·b never cancels."""
    width = A.dense.shape[1]
    by_column = np.empty((width, len(ib)), out.dtype)
    for b in range(len(ib)):
        for c in range(width):
            by_column[c, b] = B.dense[ib[b], c]
    for a in range(len(ia)):
        total = out[a]
        for b in range(len(total)):
            total[b] = 0
        for c in range(width):
            x = A.dense[ia[a], c]
            for b in range(len(total)):
                difference = x - by_column[c, b]
                total[b] += difference * difference


@jit_inner
def sparse_distances(A: Rows, ia: Ints, B: Rows, ib: Ints, squared: bool, out: Floats) -> None:
    """Sum the squared or absolute differences of sparse rows, by merging their columns."""
    past_the_end = A.dense.shape[1]
    for a, i in enumerate(ia):
        for b, j in enumerate(ib):
            p, p_stop, q, q_stop = A.starts[i], A.starts[i + 1], B.starts[j], B.starts[j + 1]
            total = 0.0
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
                total += difference * difference if squared else abs(difference)
            out[a, b] = total
