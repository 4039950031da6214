"""The ONNX graphs of the Boltzmann machines."""

import numpy as np

from separatrix._core.errors import ModelFileError
from separatrix._formats.onnx.algebra import classify_by_log_proba, product, softplus, unit_clipped
from separatrix._formats.onnx.tensors import ClassifierOutputs, Port, Tensor, constant, op
from separatrix._models.boltzmann.machine import bit_patterns
from separatrix._models.boltzmann.model import (
    BoltzmannClassifierModel,
    MachineModel,
    RBMClassifierModel,
    RBMModel,
)
from separatrix._models.boltzmann.unrestricted import MAX_ENUMERATED_HIDDEN


def hidden_logits(machine: MachineModel, X: Tensor) -> Tensor:
    return product(unit_clipped(X), machine.components) + constant(machine.intercept_hidden)


def rbm_graph(model: RBMModel, X: Tensor) -> Port:
    return Port(
        "features", op("Sigmoid", hidden_logits(model, X)), np.float64, (len(model.components),)
    )


def rbm_classifier_graph(model: RBMClassifierModel, X: Tensor) -> ClassifierOutputs:
    U = model.label_components.T
    fields = (hidden_logits(model, X).new_axis(1) + U).with_row_width(U.size)
    return _by_log_weights(softplus(fields).sum() + model.intercept_label, len(U))


def boltzmann_graph(model: BoltzmannClassifierModel, X: Tensor) -> ClassifierOutputs:
    (hidden, d), k = model.components.shape, len(model.classes)
    if hidden > MAX_ENUMERATED_HIDDEN:
        raise ModelFileError(
            f"A BoltzmannClassifier of {hidden} hidden units is too large to enumerate, so it"
            f" cannot be exported. Use n_components={MAX_ENUMERATED_HIDDEN} or fewer, or"
            " RBMClassifier."
        )
    H = bit_patterns(np.arange(1 << hidden), hidden)
    fixed = (H @ model.label_components).T + np.sum(H @ model.hidden_couplings * H, axis=1) / 2
    states = (product(hidden_logits(model, X), H).new_axis(1) + fixed).with_row_width(fixed.size)
    direct = product(unit_clipped(X), model.visible_couplings[d:, :d]) + model.intercept_label
    return _by_log_weights(direct + states.reduce("LogSumExp"), k)


def _by_log_weights(logs: Tensor, k: int) -> ClassifierOutputs:
    return classify_by_log_proba(op("LogSoftmax", logs, axis=1), k)
