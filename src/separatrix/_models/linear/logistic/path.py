"""Logistic regression at many values of C. Each fit starts from that of the next smaller C."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from separatrix._core.certificate import StopReason
from separatrix._core.types import Floats, Ints
from separatrix._models.linear.logistic.solver import initial_weights
from separatrix._models.linear.model import NEVER
from separatrix._models.linear.newton.losses import log_loss
from separatrix._models.linear.newton.problem import Problem, Settings
from separatrix._models.linear.penalised import TrainingData
from separatrix._runtime.monitor import Monitor


class Path(NamedTuple):
    weights: Floats  # by C, row of `coef_` and column, with the intercept last
    steps: Ints
    limits: list[StopReason]  # of the fits that stopped short


def fit_path(
    training: TrainingData, Cs: Floats, settings: Settings, monitor: Monitor, share: float
) -> Path:
    """Fit at each finite C, on one design matrix. `share` is this path's part of the whole job."""
    X, y, s, n_scores = training.X, training.y, training.s, len(training.fitted_rows)
    problem = Problem.of(X, s, replace(settings, C=float(Cs.max())), monitor)
    rows = problem.row_sums(log_loss(y, problem.w, n_scores))
    theta = initial_weights(problem, np.bincount(y, problem.w), n_scores, None)
    shape = len(Cs), len(training.scatter(np.zeros(n_scores))), X.shape[1] + 1
    path = Path(np.zeros(shape), np.zeros(len(Cs), np.int32), [])
    for k in np.argsort(Cs, kind="stable"):
        at_C = replace(settings, C=float(Cs[k]), polish_rows=500)
        _, strength, scale = at_C.units(s)
        problem = replace(problem, strength=strength, objective_scale=scale, settings=at_C)
        gauge = problem.gauge(share / len(Cs))
        found = problem.minimise(rows, theta, gauge)
        gauge.finish()
        theta, path.steps[k] = found.theta, len(found.objectives) - 1
        coef, intercept = problem.weights_of(theta)
        path.weights[k, :, :-1] = training.scatter(coef)
        path.weights[k, :, -1] = training.scatter(
            intercept - (n_scores > 1) * intercept.mean(), NEVER
        )
        if found.limit:
            path.limits.append(found.limit)
    return path


def average(weights: Floats) -> Floats:
    """Average the folds' weights. A class counts only in the folds that had it."""
    present = weights[:, :, -1:] != NEVER
    return np.asarray((weights * present).sum(axis=0) / np.maximum(present.sum(axis=0), 1))
