"""What ONNX has no float64 operator for."""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Matrix
from separatrix._formats.onnx.tensors import Answers, Tensor, filled, joined, loop, op
from separatrix._numerics.rows import in_layout

# Gathering a cell costs about as much as this many cells of a dense product.
_GATHER_COST = 20


def compact(W: Matrix) -> Matrix:
    """Return W in float64, and sparse if and only if that is the cheaper to multiply by."""
    W = (sparse.csr_array(W) if sparse.issparse(W) else np.asarray(W)).astype(float, copy=False)
    cells = W.count_nonzero() if sparse.issparse(W) else np.count_nonzero(W)
    return in_layout(W, bool(cells * _GATHER_COST < W.shape[0] * W.shape[1]))


def product(X: Tensor, W: Matrix) -> Tensor:
    """Return X Wᵀ. Not by MatMul, into which ONNX Runtime folds a scalar factor as a float32."""
    W = compact(W)
    if W.size == 0:
        return filled(X, W.shape[0])
    if sparse.issparse(W):
        return row_sums(X.take(W.indices) * W.data, W)
    return op("Gemm", X, W, transB=1)


def row_sums(terms: Tensor, W: Matrix) -> Tensor:
    """Given a term for each stored cell of a sparse W, sum those of each of its rows."""
    owners = np.repeat(np.arange(W.shape[0]), np.diff(W.indptr))
    return scattered(terms.wide(W.nnz), op("Expand", owners, op("Shape", terms)), W.shape[0])


def scattered(values: Tensor, columns: Tensor, width: int) -> Tensor:
    """Add each value into its column of a row of zeros."""
    zeros = filled(values, width).wide(width)
    return op("ScatterElements", zeros, columns, values, axis=1, reduction="add")


def eliminated(A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
    """For stacks of positive definite A = L D Lᵀ, return L⁻¹B and the diagonal of D.

    Then BᵀA⁻¹B = (L⁻¹B)ᵀ D⁻¹ (L⁻¹B), and det A = det D. The size of A may vary between runs.
    """
    size = op("Shape", A, start=-1)
    order = op("Range", 0, size.take(0), 1)

    def clear_column(j: Tensor, both: Tensor) -> Tensor:
        column = both.take(j)
        factors = column / column.take(j).new_axis() * (order > j).floats()
        return both - factors.new_axis() * both.take(j, axis=-2).new_axis(-2)

    both = loop(size.take(0), joined([A, B]), clear_column)
    diagonal = order.new_axis().equals(order).floats()
    return op("Slice", both, size, [2**62], [-1]), (both.take(order) * diagonal).sum()


def unit_clipped(X: Tensor) -> Tensor:
    return op("Clip", X, 0.0, 1.0)


def ramps(X: Tensor, low: Floats, high: Floats) -> Tensor:
    """Return lines that climb from 0 at `low` to 1 at `high`, and are level outside."""
    return unit_clipped((X - low) / (high - low)).wide(len(low))


def softplus(z: Tensor) -> Tensor:
    return op("Max", z, 0.0) + op("Log", op("Exp", -op("Abs", z)) + 1.0)


def softmax(scores: Tensor) -> Tensor:
    return op("Softmax", scores, axis=1)


def by_largest(scores: Tensor, columns: int, probable: bool) -> Answers:
    """Choose the class of the largest score; of two classes, by the sign of the only score."""
    if columns > 1:
        winner, p = scores.argmax(), softmax(scores)
    else:
        winner, p = (scores.take(0) > 0.0).ints(), op("Sigmoid", joined([-scores, scores]))
    return Answers(winner, scores, columns, p if probable else None)


def by_posterior(logs: Tensor, k: int) -> Answers:
    """Choose by log probabilities, known up to a constant for each row."""
    if k == 2:
        return by_largest(logs.take([1]) - logs.take([0]), 1, probable=True)
    return by_largest(logs, k, probable=True)
