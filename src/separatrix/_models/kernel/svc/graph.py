"""The ONNX graph of the kernel SVM. Votes and probabilities follow `pairwise.py`.

As there, classes are numbered by their first appearance in training, which settles ties.
"""

import numpy as np

from separatrix._core.types import Floats
from separatrix._formats.onnx.algebra import ldl_eliminate, product
from separatrix._formats.onnx.tensors import (
    ClassifierOutputs,
    Tensor,
    concat,
    constant,
    filled,
    op,
    where,
)
from separatrix._models.kernel.graph import support_kernel
from separatrix._models.kernel.svc.model import SVCModel
from separatrix._models.kernel.svc.pairwise import (
    MIN_PROBABILITY,
    classes_present,
    pairs_of,
    renumbered_pairs,
)
from separatrix._numerics.rows import to_dense_or_csr


def svc_graph(svc: SVCModel, X: Tensor) -> ClassifierOutputs:
    k, order = len(svc.classes), svc.class_order
    inverse, (indices, signs) = np.argsort(order), renumbered_pairs(order)
    by_pair = _pair_scores(svc, X)
    # With two classes the public score has the other sign, which favours the second.
    pairs = by_pair.take(indices) * (-signs if k == 2 else signs)
    square = _as_square(pairs, k)
    won = (square > 0.0) | (square.equals(0.0) & constant(np.triu(np.ones((k, k), bool), 1)))
    total = square.sum()
    votes = won.floats().sum() + total / ((op("Abs", total) + 1.0) * 3.0)
    first = votes.argmax()
    is_first = first.new_axis().equals(np.arange(k))

    winner, p = constant(order).take(first), None
    if len(svc.sigmoid_a) and svc.param("probability") not in (False, "deprecated"):
        p = _project_to_winner(_coupled(pairs, *svc.sigmoids(), k), is_first, k).take(inverse)
    if k == 2:
        return ClassifierOutputs(winner, by_pair, 1, p)
    worst = (square + np.diag(np.full(k, np.inf))).reduce("Min")
    margins = where(is_first, worst.reduce("Max").new_axis() + 1e-9, worst).take(inverse)
    if svc.param("decision_function_shape") == "ovr":
        return ClassifierOutputs(winner, votes.take(inverse), k, p, margins)
    return ClassifierOutputs(winner, by_pair, len(indices), p, margins)


def _pair_scores(svc: SVCModel, X: Tensor) -> Tensor:
    """Return the scores that scikit-learn's attributes define, one for each pair of classes."""
    kernel, k, intercepts = svc.kernel, len(svc.classes), constant(svc.intercept)
    if kernel.name == "linear":
        return product(X, svc.coef) + intercepts
    if len(svc.support) == 0:
        return filled(X, len(svc.intercept), intercepts)
    K, dual = support_kernel(svc, X), to_dense_or_csr(svc.dual_coef, as_sparse=False)
    members = np.split(np.arange(dual.shape[1]), np.cumsum(svc.support_counts)[:-1])
    # Each class's support vectors add to its pair with each of the k − 1 other classes.
    sums = concat([product(K.take(own), dual[:, own]) for own in members])
    i, j = pairs_of(k)
    return sums.take(i * (k - 1) + j - 1) + sums.take(j * (k - 1) + i) + intercepts


def _as_square(pairs: Tensor, k: int) -> Tensor:
    indices, order = np.zeros((k, k), np.int64), np.arange(k)
    indices[pairs_of(k)] = np.arange(k * (k - 1) // 2)
    signs = constant(np.sign(order - order[:, None]).astype(float))
    return (pairs.take(indices + indices.T) * signs).with_row_width(2 * k * k)


def _coupled(pairs: Tensor, slopes: Floats, offsets: Floats, k: int) -> Tensor:
    """Return class probabilities. Classes that had no rows come last, and get 0."""
    present = classes_present(slopes, offsets, k)
    logits = (pairs * slopes + offsets).take(np.flatnonzero(pairs_of(k)[1] < present))
    if present == 2:
        p = op("Sigmoid", concat([logits, -logits]))
    else:
        eye = np.eye(present)
        r = op("Sigmoid", _as_square(logits, present))
        r = op("Clip", r, MIN_PROBABILITY, 1 - MIN_PROBABILITY) * (1 - eye)
        Q = (r * r).sum(1).new_axis() * eye - r * op("Transpose", r, perm=[0, 2, 1])
        # (Q + 11ᵀ) p = 1, and p = Iᵀ(Q + 11ᵀ)⁻¹1.
        sides = np.column_stack([eye, np.ones(present)])
        stacked = op("Expand", sides, concat([op("Shape", Q, end=1), sides.shape]))
        B, pivots = ldl_eliminate(Q + 1.0, stacked)
        p = (B.take(np.arange(present)) * (B.take(present) / pivots).new_axis()).sum(1)
        p = _normalised(op("Max", p, 1e-300))
    return p if present == k else concat([p, filled(p, k - present)])


def _project_to_winner(p: Tensor, is_winner: Tensor, k: int) -> Tensor:
    own = where(is_winner, p, 0.0).sum().new_axis()
    others = where(is_winner, -1.0, p).top_k([k - 1])[0]
    pooled = (own + op("CumSum", others, 1)) / np.arange(2.0, k + 1)
    level = op("Max", own, pooled.reduce("Max").new_axis())
    return _normalised(where(is_winner, level, op("Min", p, level * (1 - 1e-9))))


def _normalised(p: Tensor) -> Tensor:
    return p / p.sum().new_axis()
