"""The layered networks in a model file."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix._storage.forms import CLASSES, Estimator, Field, Form, Record, check_array, require

_NETWORK = {
    "weights": Field("coefs_"),
    "biases": Field("intercepts_"),
    "layers": Field("n_layers_"),
    "outputs": Field("n_outputs_"),
    "output_activation": Field("out_activation_"),
    "iterations": Field("n_iter_"),
    "rows_seen": Field("t_"),
    "loss": Field("loss_"),
    "best_loss": Field("best_loss_"),
    "history": Field("loss_curve_"),
    "validation_scores": Field("validation_scores_"),
    "best_validation_score": Field("best_validation_score_"),
    "optimiser": Field("_optimiser"),
}


def _are_numbers(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, float) for value in values)


def _is_count(value: Any) -> bool:
    return isinstance(value, int) and 0 <= value < 2**62


def _check_optimiser(optimiser: Any) -> None:
    check_array(optimiser.moments, "moments", Field("", "r *"), {"r": 2})
    require((optimiser.moments[1] >= 0).all(), "moments")
    require(_is_count(optimiser.steps) and _is_count(optimiser.stalls), "the count of steps")
    require(0 <= optimiser.slowing <= 1 and not math.isnan(optimiser.best), "the schedule")


def _check_network(model: Any, sizes: Mapping[str, int]) -> None:
    from separatrix._estimators.parameters import check_parameters
    from separatrix._solvers.network.stochastic import Optimiser

    check_parameters(model, model._rules)
    weights, biases = model.coefs_, model.intercepts_
    require(isinstance(weights, list) and isinstance(biases, list), "the list of layers")
    require(0 < len(weights) == len(biases) == model.n_layers_ - 1, "the number of layers")
    width, dtype = sizes["d"], getattr(weights[0], "dtype", None)
    for W, v in zip(weights, biases, strict=True):
        ends = {"in": width}
        for name, array, shape in (("weights", W, "in out"), ("biases", v, "out")):
            require(isinstance(array, np.ndarray) and array.size and array.dtype == dtype, name)
            check_array(array, name, Field("", shape), ends)
        width = ends["out"]
    require(dtype in (np.float32, np.float64), "the type of weights")
    require(width == model.n_outputs_, "outputs")
    links = ("softmax", "logistic", "identity", "exp")
    require(model.out_activation_ in links, "output_activation")
    require(_is_count(model.n_iter_) and _is_count(model.t_), "the count of rows seen")
    require(_are_numbers(model.loss_curve_) and _are_numbers([model.loss_]), "history")
    bests = [x for x in (model.best_loss_, model.best_validation_score_) if x is not None]
    require(_are_numbers(bests) and _are_numbers(model.validation_scores_ or []), "the scores")
    if model._optimiser is not None:
        require(isinstance(model._optimiser, Optimiser), "optimiser")
        size = len(model._network.theta)
        require(model._optimiser.moments.shape == (2, size), "the shape of moments")


def _check_classifier(model: Any, sizes: Mapping[str, int]) -> None:
    _check_network(model, sizes)
    k = sizes["k"]
    require(isinstance(model._multilabel, bool) and k >= 2, "classes")
    require(model.n_outputs_ == (k if k > 2 or model._multilabel else 1), "the number of classes")
    weights = model._class_weight
    require(isinstance(weights, np.ndarray) and (weights >= 0).all(), "class_weight")


FORMS: dict[str, Form] = {
    "NetworkOptimiser": Record(
        "separatrix._solvers.network.stochastic:Optimiser",
        {
            "adam": bool,
            "moments": np.ndarray,
            "steps": int,
            "slowing": float,
            "stalls": int,
            "best": float,
        },
        _check_optimiser,
    ),
    "MLPClassifier": Estimator(
        "separatrix._estimators.mlp:MLPClassifier",
        {
            "classes": CLASSES,
            "class_weight": Field("_class_weight", "k"),
            "multilabel": Field("_multilabel"),
            **_NETWORK,
        },
        _check_classifier,
    ),
    "MLPRegressor": Estimator("separatrix._estimators.mlp:MLPRegressor", _NETWORK, _check_network),
}
