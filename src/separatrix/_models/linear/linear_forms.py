"""Logistic regression, the linear SVM and least squares in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix._formats.model_file.forms import (
    CLASSES,
    EITHER,
    HISTORY,
    INTEGERS,
    ITERATIONS,
    SPARSE,
    Estimator,
    Field,
    Form,
    Value,
    require_score_rows,
)
from separatrix._formats.model_file.patterns import require

_LINEAR = {
    "classes": CLASSES,
    "coef": Field("coef_", "r d"),
    "intercept": Field("intercept_", "r"),
    "history": HISTORY,
}
_PENALISED = {
    **_LINEAR,
    "coef": Field("coef_", "r d", layouts=EITHER),
    "class_weight": Field("_class_weight", "k"),
}


def _fitted_lines(model: Any, sizes: Mapping[str, int]) -> int:
    """Check what both models have, and return how many lines of `coef_` were fitted."""
    from separatrix._models.linear.penalised import NEVER

    require_score_rows(sizes)
    require((model._class_weight >= 0).all(), "class_weight")
    lines = int(np.count_nonzero(model.intercept_ != NEVER))
    require(lines >= min(sizes["r"], 2), "intercept")
    return lines


def _check_logistic(model: Any, sizes: Mapping[str, int]) -> None:
    lines, width = _fitted_lines(model, sizes), sizes["d"] + 1
    require(model._dual is None or model._dual.shape == (2, lines, width), "the shape of dual")
    shape = (max(lines, 2), max(lines, 2), width)
    require(model._errors is None or model._errors.shape == shape, "the shape of standard_errors")


def _check_linear_svc(model: Any, sizes: Mapping[str, int]) -> None:
    require(model._multipliers.shape[0] == _fitted_lines(model, sizes), "the shape of multipliers")


FORMS: dict[str, Form] = {
    "LogisticRegression": Estimator(
        "separatrix._models.linear.logistic.estimator:LogisticRegression",
        {
            **_PENALISED,
            "iterations": Field("n_iter_", "1", INTEGERS),
            "penalised": Value("_penalised", bool),
            "centre": Field("_centre", "d"),
            "dual": Field("_dual", "* * *", optional=True),
            "standard_errors": Field("_errors", "* * *", optional=True, finite=False),
        },
        _check_logistic,
    ),
    "LinearSVC": Estimator(
        "separatrix._models.linear.svm.estimator:LinearSVC",
        {
            **_PENALISED,
            "iterations": ITERATIONS,
            "multipliers": Field("_multipliers", "* *", layouts=SPARSE),
        },
        _check_linear_svc,
    ),
    "LeastSquaresClassifier": Estimator(
        "separatrix._models.linear.least_squares.estimator:LeastSquaresClassifier",
        _LINEAR,
        lambda model, sizes: require_score_rows(sizes),
    ),
}
