"""The ONNX graphs of the linear models."""

from separatrix._formats.onnx.algebra import by_largest, product
from separatrix._formats.onnx.tensors import Answers, Port, Tensor, constant, numbers_output
from separatrix._models.linear.model import LinearClassifierModel, LinearRegressorModel


def _scores(model: LinearClassifierModel | LinearRegressorModel, X: Tensor) -> Tensor:
    return product(X, model.coef.reshape(-1, model.n_features)) + constant(model.intercept)


def classifier_graph(model: LinearClassifierModel, X: Tensor) -> Answers:
    has_probabilities = hasattr(model.estimator_class(), "predict_proba")
    return by_largest(_scores(model, X), model.coef.shape[0], has_probabilities)


def regressor_graph(model: LinearRegressorModel, X: Tensor) -> Port:
    return numbers_output("prediction", _scores(model, X), 1)
