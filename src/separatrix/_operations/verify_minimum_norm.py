"""The certificate of a `MinimumNormRegressor`, from its weights, multipliers and the data alone."""

from typing import Any

from separatrix._certificate import Certificate
from separatrix._estimators.minimum_norm import MinimumNormRegressor
from separatrix._estimators.regression import check_row_count, check_sample
from separatrix._math.shortest_solution import ShortestSolution


def verify_minimum_norm(
    model: MinimumNormRegressor, X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    X, y, weights, rows, n = check_sample(model, X, y, sample_weight, fitting=False)
    check_row_count(len(model._multipliers), n)
    problem = ShortestSolution(X, y, weights, bool(model.fit_intercept))
    return [problem.certify(model.coef_, model.intercept_, model._multipliers[rows], model.tol)]
