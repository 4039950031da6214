"""The layered networks in a model file."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix._formats.model_file.forms import (
    CLASSES,
    FLOATS,
    ITERATIONS,
    Estimator,
    Field,
    Form,
    Record,
    Value,
    check_array,
)
from separatrix._formats.model_file.patterns import is_count, is_share, require

_NETWORK = {
    "weights": Value("coefs_", [np.ndarray]),
    "biases": Value("intercepts_", [np.ndarray]),
    "output_activation": Value("out_activation_", {"softmax", "logistic", "identity", "exp"}),
    "iterations": ITERATIONS,
    "rows_seen": Value("t_", is_count),
    "loss": Value("loss_", float),
    "best_loss": Value("best_loss_", (float, None)),
    "history": Value("loss_curve_", [float]),
    "validation_scores": Value("validation_scores_", ([float], None)),
    "best_validation_score": Value("best_validation_score_", (float, None)),
    "optimiser": Value("_optimiser", ("Optimiser", None)),
}


def _check_optimiser(optimiser: Any) -> None:
    check_array(optimiser.moments, "moments", Field("", "2 *", FLOATS), {})
    require((optimiser.moments[1] >= 0).all(), "moments")
    require(not math.isnan(optimiser.best), "best")


def _finish_network(model: Any, sizes: Mapping[str, int]) -> None:
    """Check the layers, and set the attributes that follow from them."""
    weights, biases, width = model.coefs_, model.intercepts_, sizes["d"]
    require(0 < len(weights) == len(biases), "the number of layers")
    dtype = weights[0].dtype.name
    require(dtype in FLOATS, "the type of weights")
    for W, v in zip(weights, biases, strict=True):
        ends = {"in": width}
        check_array(W, "weights", Field("", "in out", [dtype]), ends)
        check_array(v, "biases", Field("", "out", [dtype]), ends)
        width = ends["out"]
        require(width > 0, "the width of a layer")
    model.n_layers_, model.n_outputs_ = len(weights) + 1, width
    if model._optimiser is not None:
        size = sum(part.size for part in weights + biases)
        require(model._optimiser.moments.shape == (2, size), "the shape of moments")


def _finish_classifier(model: Any, sizes: Mapping[str, int]) -> None:
    _finish_network(model, sizes)
    k = sizes["k"]
    require(model.n_outputs_ == (k if k > 2 or model._multilabel else 1), "the number of classes")
    require((model._class_weight >= 0).all(), "class_weight")


FORMS: dict[str, Form] = {
    "NetworkOptimiser": Record(
        "separatrix._models.neural.solvers.stochastic:Optimiser",
        {
            "adam": bool,
            "moments": np.ndarray,
            "steps": is_count,
            "slowing": is_share,
            "stalls": is_count,
            "best": float,
        },
        _check_optimiser,
    ),
    "MLPClassifier": Estimator(
        "separatrix._models.neural.estimators:MLPClassifier",
        {
            "classes": CLASSES,
            "class_weight": Field("_class_weight", "k"),
            "multilabel": Value("_multilabel", bool),
            **_NETWORK,
        },
        _finish_classifier,
        "MLPClassifier._rules",
    ),
    "MLPRegressor": Estimator(
        "separatrix._models.neural.estimators:MLPRegressor",
        _NETWORK,
        _finish_network,
        "MLPRegressor._rules",
    ),
}
