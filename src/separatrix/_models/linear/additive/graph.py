"""The ONNX graphs of the additive models. A curve is its first height, and a ramp for each rise."""

import numpy as np

from separatrix._formats.onnx.algebra import classify_by_scores, product, ramps
from separatrix._formats.onnx.tensors import ClassifierOutputs, Port, Tensor, constant, float_output
from separatrix._models.linear.additive.model import AdditiveModel


def _scores(model: AdditiveModel, X: Tensor) -> Tensor:
    columns, knots, heights = model.knot_columns, model.knots, model.heights
    is_first = np.diff(columns, prepend=-1) > 0
    scores = product(X, model.slopes) + constant(model.intercept + heights[:, is_first].sum(axis=1))
    if len(ends := np.flatnonzero(~is_first)) == 0:
        return scores
    rises = heights[:, ends] - heights[:, ends - 1]
    return scores + product(ramps(X.take(columns[ends]), knots[ends - 1], knots[ends]), rises)


def classifier_graph(model: AdditiveModel, X: Tensor) -> ClassifierOutputs:
    return classify_by_scores(_scores(model, X), len(model.intercept), has_proba=True)


def regressor_graph(model: AdditiveModel, X: Tensor) -> Port:
    return float_output("prediction", _scores(model, X), 1)
