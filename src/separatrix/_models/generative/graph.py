"""Bayes' rule on exponential families, with missing values marginalised out."""

from typing import Any

import numpy as np

from separatrix._formats.onnx.algebra import classify_by_log_proba, ldl_eliminate, product
from separatrix._formats.onnx.tensors import (
    ClassifierOutputs,
    Port,
    Tensor,
    concat,
    constant,
    fail_if,
    graph_input,
    label_encode,
    op,
    where,
)
from separatrix._models.generative.categorical import Categorical
from separatrix._models.generative.gaussian import Gaussian
from separatrix._models.generative.independent import Bernoulli, Gamma, Multinomial
from separatrix._models.generative.model import GenerativeModel


def graph_inputs(model: GenerativeModel) -> tuple[list[Port], Tensor]:
    """Return the inputs `X` and `text`, where needed, and all their columns coded as numbers."""
    text_columns = sorted(model.words)
    numeric_columns = np.setdiff1d(np.arange(model.n_features), text_columns).tolist()
    inputs = [graph_input("X", np.float64, len(numeric_columns))] if numeric_columns else []
    if not text_columns:
        return inputs, inputs[0].tensor
    text = graph_input("text", object, len(text_columns))
    # No category is numbered −1, so an unseen category is marginalised out.
    codes = [
        label_encode(model.words[j], text.tensor.take([i]), -1) for i, j in enumerate(text_columns)
    ]
    X = concat([*(port.tensor for port in inputs), concat(codes).floats()])
    return [*inputs, text], X.take(np.argsort(numeric_columns + text_columns))


def generative_graph(model: GenerativeModel, X: Tensor) -> ClassifierOutputs:
    mixture = model.mixture
    parts = []
    for name, density in mixture.densities.items():
        values = X.take(np.flatnonzero(mixture.families == name))
        if isinstance(density, Categorical):
            indicators = values.take(density.columns).equals(density.values).floats()
            parts.append(
                product(indicators.with_row_width(len(density.values)), np.log(density.shares))
            )
        elif isinstance(density, Gaussian):
            parts.append(_gaussian_scores(density, values, X.is_complete))
        else:
            parts.append(_independent_scores(name, density, values))
    return classify_by_log_proba(op("Sum", *parts) + mixture.log_priors, len(model.classes))


def _independent_scores(name: str, density: Any, X: Tensor) -> Tensor:
    missing = op("IsNaN", X)
    if isinstance(density, Bernoulli):
        bad = ~(X.equals(0.0) | X.equals(1.0) | missing)
    else:
        bad = (X < 0.0) | X.equals(0.0) if isinstance(density, Gamma) else X < 0.0
    X = fail_if(where(missing, 0.0, X), bad, f"The {name} family takes {density.domain}")
    observed, (theta, terms) = (~missing).floats(), density.natural_parameters()
    if not isinstance(density, Multinomial):
        return product(X, theta) + product(observed, terms)
    share = op("Max", product(observed, density.shares), density.shares.min(axis=1))
    return product(X, theta) - X.sum().new_axis() * op("Log", share)


def _gaussian_scores(density: Gaussian, X: Tensor, complete: bool) -> Tensor:
    missing = op("IsNaN", X)
    Z = where(missing, 0.0, (X - density.centre) * density._inverse_spread)
    (P, log_roots), means = density._factors, density._z_means
    theta = density._solve(means)
    if not density.is_multivariate:
        scores = product(Z, theta)
        scores += product((~missing).floats(), -theta * means / 2 - log_roots)
        return scores if density.is_linear else scores - product(Z * Z, P / 2)

    (groups, d, _), precisions = P.shape, constant(P)
    if density.is_linear:
        scores = product(Z, theta) - constant(np.sum(theta * means, axis=1) / 2)
        ZP = op("MatMul", Z, precisions)  # (groups, rows, columns)
    else:
        W = constant(density._whitening)
        R = op("MatMul", Z, W).with_row_width(groups * d) - constant(
            means[:, None] @ density._whitening
        )
        scores = op("Transpose", (R * R).sum()) / -2.0 - constant(log_roots.sum(axis=1))
        ZP = op("MatMul", R, op("Transpose", W, perm=[0, 2, 1]))  # R is already centred.
    if complete:
        return scores
    # Integrating over the missing values m adds ½ tᵀ P_mm⁻¹ t − ½ log det P_mm, where t is the
    # part m of P (z − mean). Each row's P_mm is padded with the identity to one size.
    is_missing = missing.floats().with_row_width(groups * d * d + d * len(means))
    max_missing = op("Max", op("ReduceMax", is_missing.sum(), keepdims=0), [1.0]).ints()
    is_used, m = is_missing.top_k(max_missing)
    pairs = (m * d).new_axis() + m.new_axis(1)
    identity = m.new_axis().equals(m.new_axis(1)).floats()
    block = op("Flatten", precisions).take(pairs)
    block = (
        block * (is_used.new_axis() * is_used.new_axis(1)) + identity * (1.0 - is_used).new_axis()
    )
    t = op("GatherElements", ZP, op("Expand", m, [groups, 1, 1]), axis=2).new_axis()
    if density.is_linear:
        t -= constant(theta.T[None]).take(m, axis=1)
    t, pivots = ldl_eliminate(block, t * is_used.new_axis())
    corrections = (t * t / pivots.new_axis() - op("Log", pivots).new_axis()).sum(2)
    return scores + op("Flatten", op("Transpose", corrections, perm=[1, 0, 2])) / 2.0
