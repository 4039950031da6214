"""The certificate of a Poisson or gamma regression, from its weights and the data alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._models.linear.glm.estimator import LogLinkRegressor
from separatrix._models.linear.newton.design import centred
from separatrix._models.linear.newton.duality import relative_gap
from separatrix._models.linear.penalised_verify import new_bound
from separatrix._runtime.monitor import Monitor


def verify_glm(model: LogLinkRegressor, X: Any, y: Any, sample_weight: Any) -> list[Certificate]:
    """No dual variables are stored. A Newton step from the model's weights gives new ones."""
    data = model._sample(X, y, sample_weight, fitting=False)
    with np.errstate(all="ignore"):
        glm = model._problem(data, Monitor())
        problem, design, coef = glm.problem, glm.problem.design, np.asarray(model.coef_)
        weights = centred(coef[None], np.array([model.intercept_]), design.centre)
        theta = design.theta_of(weights)
        loss, neg_grad, _ = glm.loss.value_and_derivatives(
            np.ascontiguousarray(theta @ design.matrix.T)
        )
        objective = loss + float(np.square(np.sqrt(problem.strength) * coef).sum()) / 2
        bound = new_bound(problem, glm.loss, weights, model.certificate_)
        gap = relative_gap(objective, bound, glm.loss.at_zero())
        residual = problem.max_violation(theta, -neg_grad @ design.matrix) / design.shape[0]
    found = problem.certificate(objective, gap, residual)
    is_feasible = model.fit_intercept or model.intercept_ == 0
    return [found if is_feasible else replace(found, status="stopped", gap=1.0)]
