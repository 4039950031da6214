"""Logistic regression: penalised, by maximum likelihood, or by Firth's method.

With no penalty, the likelihood may have no maximum. It has one if the Hessian is well conditioned
and a Newton step changes no log odds by more than ½, because that step gives strictly positive dual
variables. If this test fails, `separation.py` decides.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from separatrix._core.errors import SeparationError
from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.linear.fit import Fit
from separatrix._models.linear.logistic.firth_objective import with_reference
from separatrix._models.linear.logistic.separation import check_single_columns, find_witness
from separatrix._models.linear.newton.curvature import invert_information
from separatrix._models.linear.newton.design import Design, centred, uncentred
from separatrix._models.linear.newton.losses import log_loss
from separatrix._models.linear.newton.problem import MAX_INFORMATION_SIZE, Problem, Settings
from separatrix._models.linear.newton.products import scores_of
from separatrix._models.linear.newton.row_sums import RowSums
from separatrix._models.linear.newton.solver import NewtonResult
from separatrix._runtime.monitor import Monitor

_MAX_CONDITION = 1e10


# Takes a step for every class. Returns the most that it changes any log odds, and Σ w ‖z‖².
StepMeasure = Callable[[Floats], tuple[float, float]]
# Takes the last iterate and step, for every class. Returns a witness of separation, or None.
WitnessSearch = Callable[[Floats, Floats], Floats | None]


class LogisticFit(NamedTuple):
    fit: Fit
    design: Design
    dual: Floats | None  # centred weights, and the step from them that gives the dual variables
    errors: Floats | None  # [r, c, j]: of weight j of class c against class r; the intercept last


def fit_logistic(
    X: Matrix,
    y: Ints,
    s: Floats,
    n_scores: int,
    settings: Settings,
    start: tuple[Floats, Floats] | None,
    monitor: Monitor,
) -> LogisticFit:
    """Fit one score for two classes, or else one for each. `start` is (coef, intercept).

    The `SeparationError` that this may raise has a witness with a row for each class.
    """
    if not settings.is_penalised:
        check_single_columns(X, y, max(n_scores, 2), settings.intercept)
    problem = Problem.of(X, s, settings, monitor, implicit=settings.is_penalised)
    problem = problem.without_collinear_columns()
    design, w = problem.design, problem.w

    def measure(step: Floats) -> tuple[float, float]:
        return np.ptp(scores_of(design.rows, step), axis=0).max(), float(
            w @ design.rows.squared_norms
        )

    def search(theta: Floats, step: Floats) -> Floats | None:
        return find_witness(design, y, theta, [step, theta], monitor)

    rows = problem.row_sums(log_loss(y, w, n_scores))
    theta = initial_weights(problem, np.bincount(y, w), n_scores, start)
    return solve_logistic(problem, rows, theta, w.min(), measure, search)


def solve_logistic(
    problem: Problem,
    rows: RowSums,
    theta: Floats,
    min_weight: float,
    measure: StepMeasure,
    search: WitnessSearch,
) -> LogisticFit:
    """Minimise from θ. With no penalty, check that a maximum exists and find standard errors."""
    design, unpenalised, errors = problem.design, not problem.settings.is_penalised, None
    # Below this loss every row is classified correctly, so the classes separate.
    separated = unpenalised * min_weight * math.log(2) / 2
    found = problem.minimise(rows, theta, problem.gauge(), separated)
    covariance = check_maximum(problem, rows, found, measure, search) if unpenalised else None
    if covariance is not None:
        errors = standard_errors(design, covariance, max(len(theta), 2)) / math.sqrt(
            problem.objective_scale
        )
    fit, (_, iterate, step, _) = problem.fit_of(rows, found), found.dual_point
    if len(theta) > 1:
        fit = fit._replace(intercept=fit.intercept - fit.intercept.mean())
    if unpenalised and covariance is None and problem.monitor.out_of_time():
        fit = unproven(fit)
    dual = np.array([design.centred_weights(iterate), design.centred_weights(step)])
    return LogisticFit(fit, design, dual, errors)


def unproven(fit: Fit) -> Fit:
    """Mark a fit whose gap is to the infimum, with no time to show that any weights reach that."""
    return fit._replace(certificate=replace(fit.certificate, status="stopped"), limit="max_time")


def initial_weights(
    problem: Problem, totals: Array, n_scores: int, start: tuple[Floats, Floats] | None
) -> Floats:
    """Return `start`, or else the best intercepts. Softmax weights without L1 sum to zero."""
    design = problem.design
    theta: Floats = np.zeros((n_scores, design.shape[1]))
    if start is not None:
        theta = design.theta_of(centred(*start, design.centre))
    elif design.intercept:
        logs = np.log(totals)
        theta[:, -1] = logs if n_scores > 1 else logs[1] - logs[0]
    if n_scores > 1:
        theta -= theta.mean(axis=0) * (problem.penalty.l1 == 0)
    return np.ascontiguousarray(theta)


def check_maximum(
    problem: Problem,
    rows: RowSums,
    found: NewtonResult,
    measure: StepMeasure,
    search: WitnessSearch,
) -> Floats | None:
    """Raise `SeparationError` unless a maximum exists. Return I⁻¹, if there is time for it."""
    design, binary = problem.design, len(found.theta) == 1
    if design.shape[1] == 0:
        return np.empty((0, 0))
    theta, last = (with_reference(v) if binary else v for v in (found.theta, found.dual_point.step))
    skip, covariance = 0 if binary else design.shape[1], None  # The first class is the reference.
    affordable = theta[1:].size <= MAX_INFORMATION_SIZE and found.limit != "max_time"
    if affordable and (inverted := invert_information(rows.hessian(math.inf, False)[skip:, skip:])):
        covariance = inverted[0]
        step = -covariance @ found.gradient.ravel()[skip:]
        change, norms = measure(with_reference(step.reshape(len(theta) - 1, -1)))
        # Σ w ‖z‖² exceeds the trace of I, so the product exceeds its condition number.
        if change <= 0.5 and covariance.trace() * norms < _MAX_CONDITION:
            return covariance
    if (witness := search(theta, last)) is not None:
        weights = uncentred(design.centred_weights(witness), design.centre)
        raise SeparationError("The classes separate.", np.column_stack(weights))
    return None if problem.monitor.out_of_time() else covariance


def standard_errors(design: Design, covariance: Floats, classes: int) -> Floats:
    """Return the standard errors in X's units, against every reference class, or NaN."""
    width, kept = design.shape[1], len(design.columns)
    # T maps θ to the weights of the scaled columns, then the intercept.
    T = np.eye(width) if design.whitening is None else design.whitening.copy()
    if design.intercept:
        T[-1] -= (design.centre[design.columns] / design.scale) @ T[:kept]
    blocks = covariance.reshape(classes - 1, width, classes - 1, width).transpose(0, 2, 1, 3)
    covariances = np.zeros((classes, classes, width))
    covariances[1:, 1:] = ((T @ blocks) * T).sum(axis=-1)
    variances = np.einsum("ccj->cj", covariances)
    deviations = np.sqrt(np.maximum(variances + variances[:, None] - 2 * covariances, 0))
    errors = np.full((classes, classes, len(design.centre) + 1), np.nan)
    errors[:, :, design.columns] = deviations[:, :, :kept] / design.scale
    if design.intercept:
        errors[:, :, -1] = deviations[:, :, -1]
    return errors
