"""The perceptron and the two linear regressors in a model file."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from separatrix._storage.forms import CLASSES, Estimator, Field, Form, require

_PROGRESS = {"iterations": Field("n_iter_"), "history": Field("_history", "* h", finite=False)}
_REGRESSOR = {"coef": Field("coef_", "d"), "intercept": Field("intercept_"), **_PROGRESS}


def _is_number(value: Any, least: float = -math.inf) -> bool:
    return isinstance(value, float) and math.isfinite(value) and value >= least


def _require_dense(model: Any, *attributes: str) -> None:
    for name in attributes:
        require(isinstance(getattr(model, name), np.ndarray), name.strip("_"))


def _check_progress(model: Any, sizes: Mapping[str, int]) -> None:
    _require_dense(model, "_history")
    require(sizes["h"] == 2, "the shape of history")
    require(isinstance(model.n_iter_, int) and model.n_iter_ >= 0, "iterations")


def _check_regressor(model: Any, sizes: Mapping[str, int]) -> None:
    _check_progress(model, sizes)
    _require_dense(model, "coef_")
    require(_is_number(model.intercept_), "intercept")


def _check_perceptron(model: Any, sizes: Mapping[str, int]) -> None:
    _check_progress(model, sizes)
    _require_dense(model, "_moments")
    k = sizes["k"]
    require(k >= 2 and sizes["r"] == (1 if k == 2 else k), "the number of classes")
    require(sizes["m"] == 2 and (model._moments[1] >= 0).all(), "moments")
    require((model._class_weight >= 0).all(), "class_weight")
    require(_is_number(model._weight_seen, 0) and _is_number(model.t_, 1), "the count of rows seen")
    require(
        hasattr(model, "_dual") and (model._dual is None or sparse.issparse(model._dual)), "dual"
    )


FORMS: dict[str, Form] = {
    "Perceptron": Estimator(
        "separatrix._estimators.perceptron:Perceptron",
        {
            "classes": CLASSES,
            "class_weight": Field("_class_weight", "k"),
            "coef": Field("coef_", "r d"),
            "intercept": Field("intercept_", "r"),
            "dual": Field("_dual", "r *", optional=True),
            "moments": Field("_moments", "m d"),
            "weight_seen": Field("_weight_seen"),
            "steps": Field("t_"),
            **_PROGRESS,
        },
        _check_perceptron,
    ),
    "MinimumNormRegressor": Estimator(
        "separatrix._estimators.minimum_norm:MinimumNormRegressor",
        {**_REGRESSOR, "multipliers": Field("_multipliers", "*")},
        _check_regressor,
    ),
    "DropoutRegressor": Estimator(
        "separatrix._estimators.dropout:DropoutRegressor", _REGRESSOR, _check_regressor
    ),
}
