"""Linear algebra and classifier outputs, built from the float64 operators that ONNX has."""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Matrix
from separatrix._formats.onnx.tensors import ClassifierOutputs, Tensor, concat, filled, loop, op
from separatrix._numerics.rows import to_dense_or_csr

# Gathering one element costs about as much as this many elements of a dense product.
_GATHER_COST = 20


def compact(W: Matrix) -> Matrix:
    """Return W in float64, as a sparse matrix if that makes products with it cheaper."""
    W = (sparse.csr_array(W) if sparse.issparse(W) else np.asarray(W)).astype(float, copy=False)
    nonzeros = W.count_nonzero() if sparse.issparse(W) else np.count_nonzero(W)
    return to_dense_or_csr(W, bool(nonzeros * _GATHER_COST < W.shape[0] * W.shape[1]))


def product(X: Tensor, W: Matrix) -> Tensor:
    """Return X Wᵀ. This uses Gemm, as ONNX Runtime folds a scalar factor into MatMul in float32."""
    W = compact(W)
    if W.size == 0:
        return filled(X, W.shape[0])
    if sparse.issparse(W):
        return row_sums(X.take(W.indices) * W.data, W)
    return op("Gemm", X, W, transB=1)


def row_sums(terms: Tensor, W: Matrix) -> Tensor:
    """Given one term for each stored element of a CSR matrix W, sum the terms of each row of W."""
    rows = np.repeat(np.arange(W.shape[0]), np.diff(W.indptr))
    return scatter_add(
        terms.with_row_width(W.nnz), op("Expand", rows, op("Shape", terms)), W.shape[0]
    )


def scatter_add(values: Tensor, columns: Tensor, width: int) -> Tensor:
    """Return rows of `width` zeros, with each value added at its column."""
    zeros = filled(values, width).with_row_width(width)
    return op("ScatterElements", zeros, columns, values, axis=1, reduction="add")


def ldl_eliminate(A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
    """For stacks of positive definite A = L D Lᵀ, return L⁻¹B and the diagonal of D.

    This is Gaussian elimination without pivoting. Then BᵀA⁻¹B = (L⁻¹B)ᵀ D⁻¹ (L⁻¹B), and
    det A = det D. The size of A may vary between runs.
    """

    def column_indices(X: Tensor) -> Tensor:
        return op("Range", 0, op("Shape", X).take(-1), 1)

    def clear_column(j: Tensor, AB: Tensor) -> Tensor:
        column = AB.take(j)
        factors = column / column.take(j).new_axis() * (column_indices(column) > j).floats()
        return AB - factors.new_axis() * AB.take(j, axis=-2).new_axis(-2)

    size, indices = op("Shape", A, start=-1), column_indices(A)
    AB = loop(size.take(0), concat([A, B]), clear_column)
    identity = indices.new_axis().equals(indices).floats()
    return op("Slice", AB, size, [2**62], [-1]), (AB.take(indices) * identity).sum()


def unit_clipped(X: Tensor) -> Tensor:
    return op("Clip", X, 0.0, 1.0)


def ramps(X: Tensor, low: Floats, high: Floats) -> Tensor:
    """Return functions that rise linearly from 0 at `low` to 1 at `high`, and are flat outside."""
    return unit_clipped((X - low) / (high - low)).with_row_width(len(low))


def softplus(z: Tensor) -> Tensor:
    return op("Max", z, 0.0) + op("Log", op("Exp", -op("Abs", z)) + 1.0)


def softmax(scores: Tensor) -> Tensor:
    return op("Softmax", scores, axis=1)


def classify_by_scores(scores: Tensor, columns: int, has_proba: bool) -> ClassifierOutputs:
    """Predict the class with the largest score. Two classes have one score, whose sign decides."""
    if columns > 1:
        winner, p = scores.argmax(), softmax(scores)
    else:
        winner, p = (scores.take(0) > 0.0).ints(), op("Sigmoid", concat([-scores, scores]))
    return ClassifierOutputs(winner, scores, columns, p if has_proba else None)


def classify_by_log_proba(logs: Tensor, k: int) -> ClassifierOutputs:
    """Predict the most probable of k classes. Each row's log probabilities may share an offset."""
    if k == 2:
        return classify_by_scores(logs.take([1]) - logs.take([0]), 1, has_proba=True)
    return classify_by_scores(logs, k, has_proba=True)
