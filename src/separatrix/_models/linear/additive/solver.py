"""An additive model by Newton's method. With features z from `basis.py`, and their scales τ,

    minimise  Σ_k s_k loss(A z_k + b, y_k) + ½ α Σ_j ‖A_·j / τ_j‖².

The loss is the log loss, or half the squared error. The problem is solved twice. A pilot fit with
the basis's first scales shows which columns need a rough curve and which need none. One step of
MacKay's evidence update then sets τ for the final fit, which is the one that is certified.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats, Matrix
from separatrix._models.linear.additive.basis import Basis
from separatrix._models.linear.fit import Fit
from separatrix._models.linear.newton.curvature import row_hessian_diagonals
from separatrix._models.linear.newton.design import centred
from separatrix._models.linear.newton.losses import Loss, LossDerivatives, log_loss
from separatrix._models.linear.newton.problem import Problem, Settings
from separatrix._models.linear.newton.row_sums import InMemoryDataTerm
from separatrix._runtime.memory import require_memory
from separatrix._runtime.monitor import Monitor

# Coefficients of the unscaled features, and intercepts.
Start = tuple[Floats, Floats]

_PILOT_TOL = 1e-2
# The first scales count for as much as this many well-determined weights.
_PRIOR_COUNT = 0.5
# The depths at which a curve's coarse hats start, and its fine ones.
_BANDS = (1, 3)
# Up to this many entries of the design for all scores, full precision is nearly free.
_TINY = 2e4


@dataclass(frozen=True)
class SquaredError:
    """½ (y − f)². With ρ = w (y − f), the dual value is Σ ρ y − ρ² / 2w."""

    y: Floats
    w: Floats
    n_scores: int = 1

    def subset(self, rows: slice) -> Self:
        return replace(self, y=self.y[rows], w=self.w[rows])

    def value_and_derivatives(self, f: Floats) -> LossDerivatives:
        residuals = self.y - f
        neg_grad = self.w * residuals
        return LossDerivatives(float(np.vdot(neg_grad, residuals)) / 2, neg_grad, self.w[None])

    def at_zero(self) -> float:
        return float(self.w @ self.y**2) / 2 or 1.0

    def project(self, dual: Floats) -> Floats:
        return dual

    def dual_value(self, dual: Floats) -> float:
        return float(dual[0] @ (self.y - dual[0] / self.w / 2))


@dataclass(frozen=True)
class Sample:
    """Training rows, whose weights are all above zero. y holds numbers, or else class indices."""

    X: Matrix
    y: Array
    s: Floats
    n_scores: int = 1

    @property
    def is_regression(self) -> bool:
        return self.y.dtype.kind == "f"

    @property
    def offset(self) -> float:
        """What is subtracted from a numeric target, so that its mean costs no digits."""
        if not self.is_regression:
            return 0.0
        return float(self.y[0] + (self.s / self.s.sum()) @ (self.y - self.y[0]))

    def loss(self, w: Floats) -> Loss:
        if not self.is_regression:
            return log_loss(self.y, w, self.n_scores)
        loss = SquaredError(self.y - self.offset, w)
        if not np.isfinite(loss.at_zero()):
            raise DataError("The squared errors are more than float64 can hold. Scale y down.")
        return loss


class AdditiveFit(NamedTuple):
    basis: Basis
    scales: Floats
    fit: Fit  # of the unscaled features
    means: Floats  # of the unscaled features
    starts: tuple[Start, Start]  # the pilot's solution and the final one, for a warm start


def scaled(Z: Matrix, scales: Floats) -> Matrix:
    return sparse.csr_array((Z.data * scales[Z.indices], Z.indices, Z.indptr), Z.shape)


def problem_of(Z: Matrix, s: Floats, settings: Settings, monitor: Monitor) -> Problem:
    """Return the problem for scaled features. `Problem` would report its objective over α."""
    problem = Problem.of(Z, s, settings, monitor)
    return replace(problem, objective_scale=problem.objective_scale / settings.C)


def fit_additive(
    sample: Sample,
    max_knots: int,
    settings: Settings,
    starts: tuple[Start, Start] | None,
    monitor: Monitor,
) -> AdditiveFit:
    """`settings.C` is 1 / α. `starts` are ignored unless they have this problem's shape."""
    basis, scales = Basis.fit(sample.X, sample.s, max_knots, sample.n_scores)
    (n, d), curves = sample.X.shape, len(np.unique(basis.knot_columns))
    entries = n * curves * (2 + int(basis.depths.max(initial=0)))
    require_memory(
        8 * (entries + (n + len(scales)) * sample.n_scores),
        f"An additive model of {n} rows, {d} columns and {sample.n_scores} scores",
        "Lower max_knots, merge rare classes, or fit fewer rows or columns.",
    )
    Z = basis.features(sample.X)
    if starts is not None and starts[0][0].shape != (sample.n_scores, len(scales)):
        starts = None
    is_tiny = Z.nnz * sample.n_scores <= _TINY

    def solve(scales: Floats, start: Start | None, tol: float) -> tuple[Fit, InMemoryDataTerm]:
        problem = problem_of(scaled(Z, scales), sample.s, replace(settings, tol=tol), monitor)
        design, rows = problem.design, problem.row_sums(sample.loss(problem.w))
        theta = np.zeros((sample.n_scores, design.shape[1]))
        if start is not None:
            theta[:] = design.theta_of(centred(start[0] / scales, start[1], design.centre))
        elif not sample.is_regression:
            logs = np.log(np.bincount(sample.y, problem.w))
            theta[:, -1] = logs - logs.mean() if len(theta) > 1 else logs[1] - logs[0]
        precise = problem.with_settings(tol=min(tol, 1e-14)) if is_tiny else problem
        fit = problem.fit_of(rows, precise.minimise(rows, theta, problem.gauge(0.5)))
        return fit._replace(coef=fit.coef * scales), rows

    pilot, rows = solve(scales, starts and starts[0], max(settings.tol, _PILOT_TOL))
    weights, C = pilot.coef / scales, settings.C
    scales = scales * _evidence_factors(sample, basis, scaled(Z, scales), weights, rows, C)
    del rows  # It holds a copy of the features.
    fit, _ = solve(scales, starts[1] if starts else pilot[:2], settings.tol)
    means = (sample.s / sample.s.sum()) @ Z
    shifted = fit._replace(intercept=fit.intercept + sample.offset)
    return AdditiveFit(basis, scales, shifted, means, (pilot[:2], fit[:2]))


def _evidence_factors(
    sample: Sample, basis: Basis, Z: Matrix, weights: Floats, rows: InMemoryDataTerm, C: float
) -> Floats:
    """Return a factor for each scale, from the pilot's weights for the scaled features Z.

    MacKay estimates the prior variance of a group of weights as their sum of squares over the
    number of them that the data determine. That number is taken from the Hessian's diagonal. Each
    band of a curve is a group, whose estimate is shrunk towards that of the whole column.
    """
    k, d, mean_weight = sample.n_scores, sample.X.shape[1], sample.s.mean()
    h = row_hessian_diagonals(rows.curvature)
    squares = h @ sparse.csr_array((Z.data**2, Z.indices, Z.indptr), Z.shape)
    spread = squares - (h @ Z) ** 2 / np.maximum(h.sum(axis=1, keepdims=True), 1e-300)
    information = C * mean_weight * np.maximum(spread, 0)
    determined = (information / (1 + information)).mean(axis=0) * max(k - 1, 1)
    variance = C
    if sample.is_regression:  # The prior variance is C times that of the noise.
        loss = rows.loss.value_and_derivatives(rows.scores).value
        variance *= max(2 * loss, 1e-6 * rows.size.at_zero) / len(sample.s)
    sizes = (weights**2).sum(axis=0) / variance
    column = np.append(np.arange(d), basis.knot_columns)
    band = np.append(np.zeros(d, int), np.digitize(basis.depths, _BANDS))
    factors = np.ones(len(column))
    for group in (column, column * (len(_BANDS) + 1) + band):
        total, count = (np.bincount(group, each)[group] for each in (sizes, determined))
        factors = (_PRIOR_COUNT * factors + total) / (_PRIOR_COUNT + count)
    return np.sqrt(factors)
