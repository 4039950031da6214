"""The ONNX graphs of the linear models."""

from separatrix._formats.onnx.algebra import classify_by_scores, product
from separatrix._formats.onnx.tensors import (
    ClassifierOutputs,
    Port,
    Tensor,
    constant,
    float_output,
    op,
)
from separatrix._models.linear.model import (
    LinearClassifierModel,
    LinearRegressorModel,
    MultiOutputLinearModel,
)

_Regressor = LinearRegressorModel | MultiOutputLinearModel


def _scores(model: LinearClassifierModel | _Regressor, X: Tensor) -> Tensor:
    return product(X, model.coef.reshape(-1, model.n_features)) + constant(model.intercept)


def classifier_graph(model: LinearClassifierModel, X: Tensor) -> ClassifierOutputs:
    has_probabilities = hasattr(model.estimator_class(), "predict_proba")
    return classify_by_scores(_scores(model, X), model.coef.shape[0], has_probabilities)


def regressor_graph(model: _Regressor, X: Tensor) -> Port:
    return float_output("prediction", _scores(model, X), model.coef.size // model.n_features)


def log_link_graph(model: LinearRegressorModel, X: Tensor) -> Port:
    return float_output("prediction", op("Exp", _scores(model, X)), 1)
