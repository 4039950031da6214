"""Logistic regression and the linear SVM in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from separatrix._storage.forms import CLASSES, Estimator, Field, Form, require

_SHARED = {
    "classes": CLASSES,
    "class_weight": Field("_class_weight", "k"),
    "coef": Field("coef_", "m d"),
    "intercept": Field("intercept_", "m"),
    "history": Field("_history", "* *"),
}


def _fitted_lines(model: Any, sizes: Mapping[str, int]) -> int:
    """Check what both models have, and return how many lines of `coef_` were fitted."""
    from separatrix._estimators.penalised import NEVER

    k = sizes["k"]
    require(k >= 2 and sizes["m"] == (k if k > 2 else 1), "the number of score vectors")
    require((model._class_weight >= 0).all(), "class_weight")
    require(isinstance(model._history, np.ndarray) and model._history.shape[1] == 2, "history")
    return int(np.count_nonzero(model.intercept_ != NEVER))


def _check_logistic(model: Any, sizes: Mapping[str, int]) -> None:
    lines, width = _fitted_lines(model, sizes), sizes["d"] + 1
    shapes = {"dual": (2, lines, width), "errors": (max(lines, 2), max(lines, 2), width)}
    for name, shape in shapes.items():
        value = getattr(model, f"_{name}")
        require(value is None or (isinstance(value, np.ndarray) and value.shape == shape), name)
    require(isinstance(model._penalised, bool), "penalised")


def _check_linear_svc(model: Any, sizes: Mapping[str, int]) -> None:
    lines, multipliers = _fitted_lines(model, sizes), model._multipliers
    require(sparse.issparse(multipliers) and multipliers.shape[0] == lines, "multipliers")
    require(isinstance(model.n_iter_, int), "iterations")


FORMS: dict[str, Form] = {
    "LogisticRegression": Estimator(
        "separatrix._estimators.logistic:LogisticRegression",
        {
            **_SHARED,
            "iterations": Field("n_iter_", "*", "i"),
            "penalised": Field("_penalised"),
            "centre": Field("_centre", "d"),
            "dual": Field("_dual", "* * *", optional=True),
            "standard_errors": Field("_errors", "* * *", optional=True, finite=False),
        },
        _check_logistic,
    ),
    "LinearSVC": Estimator(
        "separatrix._estimators.linear_svc:LinearSVC",
        {**_SHARED, "iterations": Field("n_iter_"), "multipliers": Field("_multipliers", "* *")},
        _check_linear_svc,
    ),
}
