"""The certificate of an additive model, from its curves, their scales and the data alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._models.linear.additive.basis import Basis
from separatrix._models.linear.additive.estimator import AdditiveEstimator
from separatrix._models.linear.additive.model import curve_slices
from separatrix._models.linear.additive.solver import problem_of, scaled
from separatrix._models.linear.model import NEVER
from separatrix._models.linear.newton.design import centred
from separatrix._models.linear.newton.duality import relative_gap
from separatrix._models.linear.penalised_verify import new_bound
from separatrix._runtime.monitor import Monitor


def verify_additive(
    estimator: AdditiveEstimator[Any], X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    """The loss is that of the model's own scores. A Newton step gives the dual variables."""
    sample, fitted = estimator._known_sample(X, y, sample_weight)
    model, d = estimator._model, sample.X.shape[1]
    basis = Basis(model.knot_columns, model.knots, model.positions)
    with np.errstate(all="ignore"):
        Z = scaled(basis.features(sample.X), model.scales)
        problem = problem_of(Z, sample.s, estimator._settings(), Monitor())
        design, loss, heights = problem.design, sample.loss(problem.w), model.heights[fitted]
        curves = basis.least_norm_weights(heights, model.scales[d:])
        coef = np.hstack([model.slopes[fitted] / model.scales[:d], curves])
        first_heights = heights[:, [curve.start for curve in curve_slices(model.knot_columns)]]
        intercept = model.intercept[fitted] - sample.offset + first_heights.sum(axis=1)
        weights = centred(coef, intercept, design.centre)
        scores = model.scores(sample.X).T[fitted] - sample.offset
        value, neg_grad, _ = loss.value_and_derivatives(np.ascontiguousarray(scores))
        objective = value + problem.strength * float(np.vdot(coef, coef)) / 2
        bound = new_bound(problem, loss, weights, model.certificate)
        gap = relative_gap(objective, bound, loss.at_zero())
        violation = problem.max_violation(design.theta_of(weights), -neg_grad @ design.matrix)
    found = problem.certificate(objective, gap, violation / design.shape[0])
    has_other_classes = (np.delete(model.intercept, fitted) != NEVER).any()
    if has_other_classes or model.slopes[:, model.knot_columns].any():
        return [replace(found, status="stopped", gap=1.0)]
    return [found]
