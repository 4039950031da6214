"""The certificate of a `DropoutRegressor`, from its weights and the data alone."""

from typing import Any

from separatrix._core.certificate import Certificate
from separatrix._models.linear.dropout.estimator import DropoutRegressor


def verify_dropout(
    model: DropoutRegressor, X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    problem = model._problem(X, y, sample_weight, fitting=False)
    return [problem.certify(model.coef_, model.intercept_)]
