"""The ONNX graphs of the multilayer perceptrons."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats
from separatrix._formats.onnx.algebra import (
    classify_by_scores,
    product,
    ramps,
    softplus,
    unit_clipped,
)
from separatrix._formats.onnx.tensors import ClassifierOutputs, Port, Tensor, float_output, op
from separatrix._models.neural.embedding import Embedding
from separatrix._models.neural.model import MLPClassifierModel, MLPModel

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda z: z,
    "relu": lambda z: op("Relu", z),
    "saturation": unit_clipped,
    "logistic": lambda z: op("Sigmoid", z),
    "tanh": lambda z: op("Tanh", z),
    "softplus": softplus,
}


def _embedded(embedding: Embedding, weights: Floats, X: Tensor) -> Tensor:
    """Return each curve as its first height, plus a ramp for each bin of its column."""
    heights, rises = embedding.tables(weights.astype(np.float64))
    bins, curves, starts = embedding.bins, embedding.curves, embedding.starts[:-1]
    first_bins = (np.cumsum(bins) - bins)[embedding.columns]
    W = sparse.csr_array((rises, (curves, np.arange(len(rises)) + (first_bins - starts)[curves])))
    columns = np.repeat(np.arange(len(bins)), bins)
    return product(ramps(X.take(columns), *embedding.edges), W) + heights[starts]


def _scores(model: MLPModel, X: Tensor) -> Tensor:
    """Return the last layer's outputs. Training uses inverted dropout, so no weight is rescaled."""
    if model.embedding is not None and model.embedding_weights is not None:
        X = _embedded(model.embedding, model.embedding_weights, X)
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
