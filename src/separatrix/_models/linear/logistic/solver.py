"""Logistic regression: penalised, by maximum likelihood, or by Firth's method.

With no penalty the maximum may not exist. It does if the Hessian is well conditioned and a Newton
step changes no probability by more than half, since the step then gives positive dual variables.
Failing that test, `separation.py` decides.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from separatrix._core.errors import DataError, SeparationError
from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.linear.logistic.firth import fit_firth
from separatrix._models.linear.logistic.firth_objective import inverse_information, with_reference
from separatrix._models.linear.logistic.separation import by_single_columns, find_witness
from separatrix._models.linear.newton.design import Design, centred, uncentred
from separatrix._models.linear.newton.losses import Softmax, log_loss
from separatrix._models.linear.newton.problem import LARGEST_INFORMATION, Fit, Problem, Settings
from separatrix._models.linear.newton.products import moments_of, scores_of
from separatrix._models.linear.newton.row_sums import RowSums
from separatrix._models.linear.newton.solver import Minimum
from separatrix._runtime.monitor import Monitor

_LARGEST_CONDITION = 1e10


class LogisticFit(NamedTuple):
    fit: Fit
    centre: Floats
    dual: Floats | None  # centred weights, and the step from them that gives the dual variables
    errors: Floats | None  # [r, c, j]: of weight j of class c against class r; the intercept last
    collinear: Ints


def fit_logistic(
    X: Matrix,
    y: Ints,
    s: Floats,
    scores: int,
    settings: Settings,
    firth: bool,
    start: tuple[Floats, Floats] | None,
    monitor: Monitor,
) -> LogisticFit:
    """Fit one score vector for two classes, or one for each. `start` is (coef, intercept).

    The `SeparationError` that this may raise has a witness with a line for each class.
    """
    classes, free = max(scores, 2), not settings.is_penalised
    if (
        free
        and not firth
        and (witness := by_single_columns(X, y, classes, settings.intercept)) is not None
    ):
        raise SeparationError("The classes separate.", witness)
    problem = Problem.of(X, s, settings, monitor).without_collinear_columns()
    design = problem.design
    invertible = (classes - 1) * design.shape[1] <= LARGEST_INFORMATION
    collinear = (
        np.setdiff1d(np.arange(X.shape[1]), design.columns) if free else np.empty(0, np.int64)
    )
    if firth:
        if not invertible:
            raise DataError(
                f"firth=True inverts a matrix with a row for each of the {classes - 1} x"
                f" {design.shape[1]} weights, and takes at most {LARGEST_INFORMATION}."
                " Use a finite C."
            )
        fit, covariance = fit_firth(problem, y, classes)
        if scores > 1:
            both = with_reference(np.column_stack([fit.coef, fit.intercept]))
            both -= both.mean(axis=0)
            fit = fit._replace(coef=both[:, :-1].copy(), intercept=both[:, -1].copy())
        return LogisticFit(
            fit, design.centre, None, _errors(design, covariance, classes), collinear
        )

    rows = problem.rows(log_loss(scores), y, scores)
    # Below this loss every row is on its own side, so the classes separate.
    separated = problem.w.min() * math.log(2) / 2 if free else 0.0
    theta = first_weights(problem, np.bincount(y, problem.w), scores, start)
    found = problem.minimise(rows, theta, problem.gauge(), separated)
    inverse = _insist_on_maximum(problem, y, found, invertible) if free else None
    return concluded(problem, rows, found, inverse, collinear)


def concluded(
    problem: Problem, rows: RowSums, found: Minimum, inverse: Floats | None, collinear: Ints
) -> LogisticFit:
    """Return the fit at a minimum, with standard errors if there is an `inverse` information."""
    design, scores, errors = problem.design, rows.size.scores, None
    if inverse is not None:
        errors = _errors(design, inverse, max(scores, 2)) / math.sqrt(problem.unit)
    proof = found.proof
    fit = problem.finish(
        rows, found.theta, found.gradient, found.objectives, proof.bound, found.limit
    )
    if scores > 1:
        fit = fit._replace(intercept=fit.intercept - fit.intercept.mean())
    if inverse is None and not problem.settings.is_penalised and problem.monitor.out_of_time():
        # The gap is to the infimum. Whether any weights reach it is still open.
        fit = fit._replace(certificate=replace(fit.certificate, status="stopped"), limit="max_time")
    dual = np.array([design.centred_weights(proof.anchor), design.centred_weights(proof.step)])
    return LogisticFit(fit, design.centre, dual, errors, collinear)


def first_weights(
    problem: Problem, totals: Array, scores: int, start: tuple[Floats, Floats] | None
) -> Floats:
    """Return the weights given, or else the best intercepts; summing to zero where they should."""
    design = problem.design
    theta: Floats = np.zeros((scores, design.shape[1]))
    if start is not None:
        theta = design.theta_of(centred(*start, design.centre))
    elif design.intercept:
        logs = np.log(totals)
        theta[:, -1] = logs if scores > 1 else logs[1] - logs[0]
    if scores > 1:
        theta -= theta.mean(axis=0) * (problem.penalty.l1 == 0)
    return np.ascontiguousarray(theta)


def _insist_on_maximum(
    problem: Problem, y: Ints, found: Minimum, invertible: bool
) -> Floats | None:
    """Raise `SeparationError` unless a maximum exists. Return I⁻¹, if it can be had in time."""
    design, binary = problem.design, len(found.theta) == 1
    theta, last = (with_reference(v) if binary else v for v in (found.theta, found.proof.step))
    if design.shape[1] == 0:
        return np.empty((0, 0))
    covariance = None
    if invertible and found.limit != "max_time":
        _, pull, curvature = Softmax().expand(scores_of(design.rows, theta), y, problem.w)
        if (inverted := inverse_information(design, curvature)) is not None:
            covariance = inverted[0]
            step = covariance @ moments_of(design.rows, pull[1:]).ravel()
            change = scores_of(design.rows, with_reference(step.reshape(len(theta) - 1, -1)))
            norms = float(problem.w @ design.rows.norms)
            if proves_maximum(covariance, np.ptp(change, axis=0).max(), norms):
                return covariance
    witness = find_witness(design, y, theta, [last, theta], problem.monitor)
    if witness is not None:
        weights = uncentred(design.centred_weights(witness), design.centre)
        raise SeparationError("The classes separate.", np.column_stack(weights))
    return None if problem.monitor.out_of_time() else covariance


def proves_maximum(covariance: Floats, change: float, norms: float) -> bool:
    """Judge by I⁻¹, the most that a Newton step changes any log odds, and Σ w ‖z‖²."""
    # Σ w ‖z‖² exceeds the trace of I, so the product exceeds its condition number.
    return bool(change <= 0.5 and covariance.trace() * norms < _LARGEST_CONDITION)


def _errors(design: Design, covariance: Floats, classes: int) -> Floats:
    """Return the standard errors in X's units, against every reference; NaN where there is none."""
    width, kept = design.shape[1], len(design.columns)
    # The lines of T give θ's scaled weights, then the intercept.
    T = np.eye(width) if design.mixing is None else design.mixing.copy()
    if design.intercept:
        T[-1] -= (design.centre[design.columns] / design.scale) @ T[:kept]
    blocks = covariance.reshape(classes - 1, width, classes - 1, width).transpose(0, 2, 1, 3)
    between = np.zeros((classes, classes, width))
    between[1:, 1:] = ((T @ blocks) * T).sum(axis=-1)
    own = np.einsum("ccj->cj", between)
    deviations = np.sqrt(np.maximum(own + own[:, None] - 2 * between, 0))
    errors = np.full((classes, classes, len(design.centre) + 1), np.nan)
    errors[:, :, design.columns] = deviations[:, :, :kept] / design.scale
    if design.intercept:
        errors[:, :, -1] = deviations[:, :, -1]
    return errors
