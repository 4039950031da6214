"""Layered networks and Boltzmann machines."""

from collections.abc import Callable
from typing import Any

import numpy as np

from separatrix._core.errors import ModelFileError
from separatrix._formats.onnx.algebra import (
    by_largest,
    by_posterior,
    product,
    softplus,
    unit_clipped,
)
from separatrix._formats.onnx.tensors import Answers, Tensor, constant, op
from separatrix._models.boltzmann.units import bit_patterns
from separatrix._models.boltzmann.unrestricted import MOST_ENUMERATED_HIDDEN

UNITS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda z: z,
    "relu": lambda z: op("Relu", z),
    "saturation": unit_clipped,
    "logistic": lambda z: op("Sigmoid", z),
    "tanh": lambda z: op("Tanh", z),
    "softplus": softplus,
}


def network_scores(model: Any, X: Tensor) -> Tensor:
    """Dropout has left no trace to export: training scales the units that it keeps."""
    for layer, (W, v) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        X = product(UNITS[model.activation](X) if layer else X, W.T) + v
    return X


def network_answers(model: Any, X: Tensor) -> Answers:
    f, probable = network_scores(model, X), hasattr(model, "predict_proba")
    if not model._multilabel:
        return by_largest(f, model.n_outputs_, probable)
    return Answers((f > 0.0).ints(), f, model.n_outputs_, op("Sigmoid", f) if probable else None)


def hidden_fields(machine: Any, X: Tensor) -> Tensor:
    return product(unit_clipped(X), machine.components_) + constant(machine.intercept_hidden_)


def rbm_answers(model: Any, X: Tensor) -> Answers:
    U = model.label_components_.T
    fields = (hidden_fields(model, X).new_axis(1) + U).wide(U.size)
    return _by_log_weights(softplus(fields).sum() + model.intercept_label_, len(U))


def boltzmann_answers(model: Any, X: Tensor) -> Answers:
    (hidden, d), k = model.components_.shape, len(model.classes_)
    if hidden > MOST_ENUMERATED_HIDDEN:
        raise ModelFileError(
            f"A BoltzmannClassifier of {hidden} hidden units is too large to enumerate, so it"
            f" cannot be exported. Use n_components={MOST_ENUMERATED_HIDDEN} or fewer, or"
            " RBMClassifier."
        )
    H = bit_patterns(np.arange(1 << hidden), hidden)
    fixed = (H @ model.label_components_).T + np.sum(H @ model.hidden_couplings_ * H, axis=1) / 2
    states = (product(hidden_fields(model, X), H).new_axis(1) + fixed).wide(fixed.size)
    direct = product(unit_clipped(X), model.visible_couplings_[d:, :d]) + model.intercept_label_
    return _by_log_weights(direct + states.reduce("LogSumExp"), k)


def _by_log_weights(logs: Tensor, k: int) -> Answers:
    return by_posterior(op("LogSoftmax", logs, axis=1), k)
