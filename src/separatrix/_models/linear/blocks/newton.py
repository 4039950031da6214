"""The way into Newton's method for rows in blocks: logistic regression, and the squared hinge."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from separatrix._core.errors import DataError
from separatrix._core.types import Floats
from separatrix._models.linear.blocks.row_sums import BlockRows, design_matrix
from separatrix._models.linear.logistic.blocks import insist_on_maximum, refuse_telling_columns
from separatrix._models.linear.logistic.solver import LogisticFit, concluded, first_weights
from separatrix._models.linear.newton.design import Design, rows_of
from separatrix._models.linear.newton.losses import SQUARED_HINGE, log_loss
from separatrix._models.linear.newton.problem import Fit, Problem, Settings
from separatrix._numerics.block_data import Data
from separatrix._runtime.monitor import Monitor

# Few enough that the weights stay moderate, should the sample's classes separate.
_SAMPLE_STEPS = 10


def problem_of(data: Data, settings: Settings, monitor: Monitor) -> Problem:
    """Return the problem with a design that has no rows, and so no weights."""
    assert data.extent is not None
    _, strength, unit = settings.units(np.array([data.totals.sum() / data.rows]))
    extent, d = data.extent, len(data.extent.mean)
    centre = extent.middle * settings.intercept
    spread = np.hypot(extent.deviation, extent.mean - centre)
    if not np.isfinite(spread).all():
        column = np.argmin(np.isfinite(spread))
        raise DataError(f"Column {column} spans more than float64 holds. Scale it down.")
    # As in `standardise`, a column that the penalty holds near zero is not scaled up.
    spread = np.maximum(spread, 3 * math.sqrt(strength / data.rows))
    scale = np.ldexp(1.0, np.clip(np.frexp(spread / math.sqrt(2))[1], -1000, 1000))
    rows = rows_of(np.empty((0, d + settings.intercept)))
    design = Design(rows, centre, np.arange(d), scale, settings.intercept)
    return Problem(design, np.empty(0), strength, unit, settings, monitor)


def without_collinear_columns(problem: Problem, data: Data) -> Problem:
    """With no penalty, judge the columns on Z's triangle, which has the same dependencies."""
    if not problem.drops_collinear_columns:
        return problem
    R = data.triangle(partial(design_matrix, problem.design))
    stand_in = replace(problem.design, rows=rows_of(R * math.sqrt(len(R) / data.rows)))
    design = replace(problem, design=stand_in).without_collinear_columns().design
    if design.shape[1] == 0:
        raise DataError("Every cell of X is zero, and there is no intercept. Check X.")
    return replace(problem, design=replace(design, rows=rows_of(np.empty((0, design.shape[1])))))


def _from_sample(problem: Problem, data: Data, rows: BlockRows, theta: Floats) -> Floats:
    """Improve θ on the sample, if that is large enough. It spares about half the passes."""
    sample = data.sample
    if sample is None or len(sample.y) < 8 * rows.size.width:
        return theta
    if len(np.unique(sample.y)) < len(data.totals):
        return theta
    rough = problem.changed(tol=1e-4, max_iter=min(problem.settings.max_iter, _SAMPLE_STEPS))
    return rough.minimise(rows.opener(sample), theta, rough.gauge(0.0)).theta


def fit_logistic_in_blocks(
    data: Data,
    scores: int,
    settings: Settings,
    start: tuple[Floats, Floats] | None,
    monitor: Monitor,
) -> LogisticFit:
    """As `fit_logistic`, under the L2 penalty or none."""
    free = not settings.is_penalised
    if free:
        refuse_telling_columns(data, settings.intercept)
    problem = without_collinear_columns(problem_of(data, settings, monitor), data)
    rows = BlockRows(data, problem.design, log_loss(scores), scores)
    separated = free * data.lightest * data.rows / data.totals.sum() * math.log(2) / 2
    theta = first_weights(problem, data.totals, scores, start)
    if start is None:
        theta = _from_sample(problem, data, rows, theta)
    found = problem.minimise(rows, theta, problem.gauge(), separated)
    inverse = insist_on_maximum(data, problem, rows, found) if free else None
    collinear = np.setdiff1d(np.arange(len(problem.design.centre)), problem.design.columns)
    return concluded(problem, rows, found, inverse, collinear)


def fit_svms_in_blocks(
    data: Data, sides: list[int], settings: Settings, monitor: Monitor
) -> list[Fit]:
    """Fit each class of `sides` against the rest, under the squared hinge."""
    problem, fits = problem_of(data, settings, monitor), []
    for side in sides:
        rows = BlockRows(data, problem.design, SQUARED_HINGE, 1, side)
        theta = _from_sample(problem, data, rows, np.zeros((1, rows.size.width)))
        theta, gradient, objectives, proof, limit = problem.minimise(
            rows, theta, problem.gauge(1 / len(sides))
        )
        fits.append(problem.finish(rows, theta, gradient, objectives, proof.bound, limit))
    return fits
