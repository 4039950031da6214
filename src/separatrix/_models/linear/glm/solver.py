"""Poisson and gamma regression by Newton's method. With mean exp(aᵀx + b) and S = Σ s,

    minimise  Σ_k s_k deviance_k / 2S + ½ α ‖a‖².

An unpenalised Poisson fit has no maximum if some direction lowers the score of a row whose target
is zero, raises none, and leaves the other rows as they are. That is quasi-complete separation
between all the rows and a second copy of the positive ones, so logistic regression's test decides.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from separatrix._core.errors import DataError, SeparationError
from separatrix._core.types import Floats, Matrix
from separatrix._models.linear.fit import Fit
from separatrix._models.linear.glm.deviance import Deviance, Family
from separatrix._models.linear.logistic.separation import find_witness
from separatrix._models.linear.logistic.solver import check_maximum, standard_errors, unproven
from separatrix._models.linear.newton.curvature import Hessians, invert_information
from separatrix._models.linear.newton.design import Design, centred, rows_of, standardise
from separatrix._models.linear.newton.preconditioners import factored
from separatrix._models.linear.newton.problem import MAX_INFORMATION_SIZE, Problem, Settings
from separatrix._models.linear.newton.products import scores_of
from separatrix._models.linear.newton.row_sums import InMemoryDataTerm
from separatrix._models.linear.newton.solver import NewtonResult
from separatrix._numerics.rows import is_mostly_zero, to_dense_or_csr
from separatrix._runtime.monitor import Monitor

# The least-squares start samples this many rows for each weight.
_ROWS_PER_WEIGHT = 40
# From this many columns, a dense X that is mostly zero, as with one-hot columns, is made sparse.
_MIN_SPARSE_WIDTH = 64


class GLMFit(NamedTuple):
    fit: Fit
    design: Design
    errors: Floats | None  # standard errors by column, the intercept last


@dataclass(frozen=True)
class GLM:
    """The problem for Newton's method, and its loss. Every row's weight is above zero."""

    family: Family
    problem: Problem
    loss: Deviance
    total_weight: float

    @classmethod
    def of(
        cls, family: Family, X: Matrix, y: Floats, s: Floats, settings: Settings, monitor: Monitor
    ) -> "GLM":
        """`settings.C` is 1 / α."""
        if settings.intercept and not y.any():
            raise SeparationError(
                "Every target is zero, so the intercept would fall without end. Check y.",
                np.append(np.zeros(X.shape[1]), -1.0)[None],
            )
        total = float(s.sum())
        loss = Deviance.of(family, y, s / total)
        scale = float(loss.w.mean())
        if not (1e-290 < scale < 1e290 and settings.C * scale > 1e-290):
            raise DataError("y or alpha is beyond the range of float64. Bring them nearer to 1.")
        w, strength = np.maximum(loss.w / scale, 1e-300), 1 / settings.C / scale
        if X.shape[1] >= _MIN_SPARSE_WIDTH and is_mostly_zero(X):
            X = to_dense_or_csr(X, as_sparse=True)
        design = standardise(X, settings.intercept, strength)
        problem = Problem(design, w, strength, scale, settings, monitor).checked_on(X)
        return cls(family, problem, replace(loss, w=w), total)

    def fit(self, start: tuple[Floats, Floats] | None) -> GLMFit:
        """Minimise from `start`, which is (coef, intercept), or from the mean if that is better."""
        problem = self.problem.without_collinear_columns()
        design, rows = problem.design, problem.row_sums(self.loss)
        theta: Floats = np.zeros((1, design.shape[1]))
        theta[:, -1:] = design.intercept * self.loss.log_mean
        guess = (
            self._fit_logs(problem)
            if start is None
            else design.theta_of(centred(*start, design.centre))
        )
        if (
            guess is not None
            and rows.evaluate(guess) + problem.penalty.value(guess) < self.loss.at_mean
        ):
            theta = guess
        found = problem.minimise(rows, theta, problem.gauge())
        if problem.settings.is_penalised:
            return GLMFit(problem.fit_of(rows, found), design, None)
        may_diverge = not self.loss.t.all()
        covariance = (
            self._check_maximum(problem, rows, found) if may_diverge else self._covariance(rows)
        )
        fit = problem.fit_of(rows, found)
        if covariance is None:
            is_undecided = may_diverge and problem.monitor.out_of_time()
            return GLMFit(unproven(fit) if is_undecided else fit, design, None)
        errors = standard_errors(design, covariance, 2)[0, 1]
        return GLMFit(
            fit, design, errors / math.sqrt(problem.objective_scale) / math.sqrt(self.total_weight)
        )

    def _fit_logs(self, problem: Problem) -> Floats | None:
        """Fit log y by least squares on a few rows. This start saves one to three Newton steps."""
        Z, loss = problem.design.rows, self.loss
        n, width = problem.design.shape
        stride = n // (_ROWS_PER_WEIGHT * max(width, 20))
        if stride < 2 or Z.is_sparse or width == 0 or not loss.t.all():
            return None
        sample = Z.dense[::stride]
        weighted = sample.T * (stride * loss.w[::stride])
        return factored(weighted @ sample, problem.penalty.l2)(weighted @ loss.offset[::stride])[
            None
        ]

    def _covariance(self, rows: InMemoryDataTerm) -> Floats | None:
        """Return the inverse of the Fisher information, times the dispersion."""
        (n, width), weights, dispersion = rows.design.shape, rows.curvature, 1.0
        if not 0 < width <= MAX_INFORMATION_SIZE or rows.monitor.out_of_time():
            return None
        if self.family == "gamma":  # Pearson's estimate. The curvature is w y / μ.
            if self.total_weight <= width:
                return None
            mean_square = self.loss.w @ (weights[0] / self.loss.w - 1) ** 2 / n
            weights, dispersion = self.loss.w[None], mean_square / (1 - width / self.total_weight)
        hessians = Hessians(rows.design.rows, threads=rows.threads, monitor=rows.monitor)
        inverted = invert_information(hessians.full(weights))
        return None if inverted is None else dispersion * inverted[0]

    def _check_maximum(
        self, problem: Problem, rows: InMemoryDataTerm, found: NewtonResult
    ) -> Floats | None:
        design = problem.design

        def measure(step: Floats) -> tuple[float, float]:
            change = np.abs(scores_of(design.rows, step[1:])).max()
            return change, float(rows.curvature[0] @ design.rows.squared_norms)

        def search(theta: Floats, step: Floats) -> Floats | None:
            n = design.shape[0]
            copies = np.append(np.arange(n), np.flatnonzero(self.loss.t))
            stacked = replace(design, rows=rows_of(design.matrix[copies]))
            classes = (np.arange(len(copies)) >= n).astype(np.int64)
            witness = find_witness(stacked, classes, theta, [step], problem.monitor)
            return None if witness is None else witness[1:] - witness[:1]

        return check_maximum(problem, rows, found, measure, search)
