"""The ONNX graphs of the multilayer perceptrons."""

from collections.abc import Callable

from separatrix._formats.onnx.algebra import (
    classify_by_scores,
    product,
    softplus,
    unit_clipped,
)
from separatrix._formats.onnx.tensors import ClassifierOutputs, Port, Tensor, float_output, op
from separatrix._models.neural.model import MLPClassifierModel, MLPModel

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda z: z,
    "relu": lambda z: op("Relu", z),
    "saturation": unit_clipped,
    "logistic": lambda z: op("Sigmoid", z),
    "tanh": lambda z: op("Tanh", z),
    "softplus": softplus,
}


def _scores(model: MLPModel, X: Tensor) -> Tensor:
    """Return the last layer's outputs. Training uses inverted dropout, so no weight is rescaled."""
    for layer, (W, v) in enumerate(zip(model.weights, model.biases, strict=True)):
        X = product(ACTIVATIONS[model.param("activation")](X) if layer else X, W.T) + v
    return X


def classifier_graph(model: MLPClassifierModel, X: Tensor) -> ClassifierOutputs:
    f, has_proba = _scores(model, X), model.param("loss") == "log"
    if not model.multilabel:
        return classify_by_scores(f, model.n_outputs, has_proba)
    return ClassifierOutputs(
        (f > 0.0).ints(), f, model.n_outputs, op("Sigmoid", f) if has_proba else None
    )


def regressor_graph(model: MLPModel, X: Tensor) -> Port:
    f = _scores(model, X)
    f = op("Exp", f) if model.output_activation == "exp" else f
    return float_output("prediction", f, model.n_outputs)
