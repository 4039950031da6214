"""The perceptron and the two linear regressors in a model file."""

from collections.abc import Mapping
from typing import Any

from separatrix._formats.model_file.forms import (
    CLASSES,
    EITHER,
    HISTORY,
    ITERATIONS,
    SPARSE,
    Estimator,
    Field,
    Form,
    Value,
    require_score_rows,
)
from separatrix._formats.model_file.patterns import is_finite, require

_PROGRESS: dict[str, Field | Value] = {"iterations": ITERATIONS, "history": HISTORY}
_REGRESSOR = {"coef": Field("coef_", "d"), "intercept": Value("intercept_", is_finite), **_PROGRESS}


def _check_perceptron(model: Any, sizes: Mapping[str, int]) -> None:
    require_score_rows(sizes)
    require((model._moments[1] >= 0).all(), "moments")
    require((model._class_weight >= 0).all(), "class_weight")
    require(model._weight_seen >= 0 and model.t_ >= 1, "the count of rows seen")


FORMS: dict[str, Form] = {
    "Perceptron": Estimator(
        "separatrix._models.linear.perceptron.estimator:Perceptron",
        {
            "classes": CLASSES,
            "class_weight": Field("_class_weight", "k"),
            "coef": Field("coef_", "r d", layouts=EITHER),
            "intercept": Field("intercept_", "r"),
            "multipliers": Field("_dual", "r *", optional=True, layouts=SPARSE),
            "moments": Field("_moments", "2 d"),
            "weight_seen": Value("_weight_seen", is_finite),
            "steps": Value("t_", is_finite),
            **_PROGRESS,
        },
        _check_perceptron,
    ),
    "MinimumNormRegressor": Estimator(
        "separatrix._models.linear.minimum_norm.estimator:MinimumNormRegressor",
        {**_REGRESSOR, "multipliers": Field("_multipliers", "*")},
    ),
    "DropoutRegressor": Estimator(
        "separatrix._models.linear.dropout.estimator:DropoutRegressor", _REGRESSOR
    ),
}
