"""The certificate of a `MinimumNormRegressor`, from its weights, multipliers and the data alone."""

from typing import Any

from separatrix._core.certificate import Certificate
from separatrix._models.linear.minimum_norm.estimator import MinimumNormRegressor
from separatrix._models.linear.minimum_norm.problem import MinimumNormProblem
from separatrix._models.regression_inputs import check_row_count, check_X_y


def verify_minimum_norm(
    model: MinimumNormRegressor, X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    X, y, weights, rows, n = check_X_y(model, X, y, sample_weight, fitting=False)
    check_row_count(len(model._multipliers), n)
    problem = MinimumNormProblem(X, y, weights, bool(model.fit_intercept))
    return [problem.certify(model.coef_, model.intercept_, model._multipliers[rows], model.tol)]
