"""The linear SVM, one class against the rest.

A problem that is wide, or dense with a strong penalty, starts with dual coordinate descent, which
often ends in a few passes. One with few columns goes to `band_newton.py`. For the rest, Newton's
method on sums over rows takes the squared hinge as it is, and the hinge with its corner rounded,
less and less. Where that leaves the hinge short, an interior-point method ends it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.certificate import Limit
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.linear.newton.design import rows_of
from separatrix._models.linear.newton.duality import Multipliers, lower_bound, relative_gap
from separatrix._models.linear.newton.losses import SQUARED_HINGE, Hinge, Loss, RoundedHinge, signs
from separatrix._models.linear.newton.problem import Fit, Problem, Settings
from separatrix._models.linear.newton.products import moments_of, scores_of
from separatrix._models.linear.newton.row_sums import LocalRows
from separatrix._models.linear.newton.solver import Minimum
from separatrix._models.linear.svm.dual_coordinate_descent import DualDescent
from separatrix._models.linear.svm.finite_newton import BandNewton, Costs
from separatrix._models.linear.svm.interior_point import is_affordable, solve_exactly
from separatrix._models.linear.svm.small_cholesky import factor_cost
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import Gauge, Monitor
from separatrix._runtime.threads import parallel_map

# Wide means more columns than this, and than half the rows.
_LEAST_WIDE = 200
# C × total weight × a column's variance is about the dual's condition number. Below this,
# coordinate descent costs less than a Hessian, if the hinge is squared and if not.
_EASY = {True: 50, False: 250}
# Passes after which coordinate descent gives way, if the hinge is squared and if not.
_MOST_PASSES = {True: 100, False: 200}
# The factor by which the rounding of the hinge narrows, and where it ends.
_NARROWING = 2
_NARROWEST = 1e-7
_STAGE_STEPS = 60
# Rows × columns² below which more steps cost too little to save, and the gap that they aim for.
_TINY = 2e5
_POLISHED = 1e-12
# The most that the Gram matrix of all rows, and its factor, may cost for the band method; in passes
# over the data. The hinge takes more steps to spread them over.
_BAND_GRAM = {True: 30, False: 100}
_BAND_FACTOR = 30
_BAND_STEPS = 400
# With so many rows for each column, a fit to one row in so many, within this gap, is the start.
_TALL = 1000
_THINNING = 8
_ROUGH = 1e-3
# Nanoseconds that a pass costs in Python, whatever its size.
_OVERHEAD = 3e4
# The numbers that one round may visit, so that Ctrl-C is heard.
_ROUND_NUMBERS = 2e8


class SvmFit(NamedTuple):
    fit: Fit
    multipliers: Floats  # α y for each row


def fit_svms(
    X: Matrix, sides: list[Ints], s: Floats, squared: bool, settings: Settings, monitor: Monitor
) -> list[SvmFit]:
    """Fit one SVM for each vector of labels 0 and 1 in `sides`."""
    n, strength = X.shape[0], settings.C * float(s.sum())
    descends = settings.l1_ratio == 0 and _suits_descent(X, strength, squared)
    problem = Problem.of(X, s, settings, monitor, alike=descends)
    at_once = min(settings.threads, len(sides)) if n * problem.design.rows.mean_length > 1e5 else 1
    if at_once > 1:
        problem = problem.changed(threads=-(-settings.threads // at_once))

    costs = _band_costs(problem, squared)

    def fit(y: Ints) -> SvmFit:
        with np.errstate(all="ignore"):
            two = _TwoClasses(problem, y, squared, problem.gauge(1 / len(sides)))
            return two.solve(descends, costs)

    return parallel_map(fit, sides, at_once, monitor.cancel)


def _suits_descent(X: Matrix, strength: float, squared: bool) -> bool:
    """Tell whether to start with coordinate descent. `strength` is C times the total weight."""
    n, d = X.shape
    used = min(d, X.nnz) if sparse.issparse(X) else d
    if used > max(_LEAST_WIDE, n / 2):
        return True
    if sparse.issparse(X):  # Without a factor of the Hessian, the hinge takes very many products.
        return not squared and not _affords_factor(used, X.nnz + 10 * n)
    return d >= _LEAST_WIDE / 2 and bool(
        strength * X[:: 1 + n // 64].var(0).mean() <= _EASY[squared]
    )


def _affords_factor(width: int, one_pass: float) -> bool:
    return factor_cost(width) <= _BAND_FACTOR * (one_pass + _OVERHEAD)


def _band_costs(problem: Problem, squared: bool) -> Costs | None:
    """Return the costs of the band method, if it suits the problem."""
    if problem.settings.l1_ratio or not len(problem.design.scale):
        return None
    costs = Costs.of(problem.design.rows)
    suits = costs.gram <= _BAND_GRAM[squared] * (costs.scores + _OVERHEAD)
    return costs if suits and _affords_factor(problem.design.shape[1], costs.scores) else None


class _TwoClasses:
    """One problem, with the best primal and dual points that any method has found."""

    def __init__(self, problem: Problem, y: Ints, squared: bool, gauge: Gauge) -> None:
        self.problem, self.y, self.squared, self.gauge = problem, y, squared, gauge
        self.design, self.penalty, self.sign = problem.design, problem.penalty, signs(y)
        self.loss: Loss = SQUARED_HINGE if squared else Hinge()
        self.at_zero = float(len(y))  # The weights have mean 1.
        self.theta: Floats = np.zeros((1, self.design.shape[1]))
        self.pull: Floats = np.zeros((1, len(y)))
        self.objective, self.bound = self.at_zero, 0.0
        self.objectives = [self.objective]

    @property
    def is_solved(self) -> bool:
        return relative_gap(self.objective, self.bound, self.at_zero) <= self.problem.settings.tol

    @property
    def is_tiny(self) -> bool:
        return len(self.y) * self.theta.size**2 <= _TINY

    @property
    def steps_left(self) -> int:
        return self.problem.settings.max_iter + 1 - len(self.objectives)

    @property
    def limit(self) -> Limit | None:
        if self.problem.monitor.out_of_time():
            return "max_time"
        return "max_iter" if self.steps_left <= 0 else None

    @property
    def goes_on(self) -> bool:
        return not (self.is_solved or self.limit)

    @cached_property
    def rows(self) -> LocalRows:
        return self.problem.rows(self.loss, self.y, 1)

    def solve(self, descends: bool, costs: Costs | None) -> SvmFit:
        problem, gradient = self.problem, None
        if descends and len(self.design.scale):
            self._descend()
        if costs is not None and self.goes_on:
            self._follow_the_band(costs)
        if self.squared and self.goes_on:
            rows = self.rows
            found = problem.changed(max_iter=self.steps_left).minimise(rows, self.theta, self.gauge)
            self.theta, gradient = found.theta, found.gradient
            self.objectives += found.objectives[1:]
            if found.proof.bound > self.bound:
                self.pull, self.bound = _pull_of(found), found.proof.bound
        elif not self.squared:
            if self.goes_on and not self.is_tiny:
                self._round_less_and_less(self.rows)
            if self.goes_on and is_affordable(self.design):
                self._solve_exactly()
            self._stretch()
        if gradient is None:  # For the hinge, the multipliers choose among the subgradients.
            gradient = -moments_of(self.design.rows, self.pull)
        self.gauge.finish()
        fit = problem.finish(
            self.rows, self.theta, gradient, self.objectives, self.bound, self.limit
        )
        return SvmFit(fit, self.pull[0] * problem.unit)

    def _follow_the_band(self, costs: Costs) -> None:
        problem, Z, tol = self.problem, self.design.rows, self.problem.settings.tol
        band = BandNewton(
            Z, self.y, problem.w, self.penalty.l2, self.design.intercept, self.squared
        )
        if not Z.is_sparse and len(self.y) > _TALL * max(self.theta.size, 20):
            theta = self._rough_fit()
            band.start_from(theta, self.sign * scores_of(Z, theta[None])[0])
        # A little short of `tol`, since the proof has rounding errors of its own.
        goal = max(min(0.9 * tol, _POLISHED if self.is_tiny else 1), 1e-15)
        before = len(self.objectives)
        while band.gap > goal and not (band.is_stuck or self.limit):
            if (steps := min(self.steps_left, _BAND_STEPS + before - len(self.objectives))) == 0:
                break
            self.objectives += [min(each, self.objective) for each in band.run(steps, goal, costs)]
            self.gauge.report(max(band.gap, tol))
        if len(self.objectives) > before:
            self.objectives.pop()
            self._offer_primal(band.theta[None], scores_of(Z, band.theta[None]))
            self._prove(band.alpha[None] * self.sign)

    def _rough_fit(self) -> Floats:
        n, l2, intercept = len(self.y), self.penalty.l2, self.design.intercept
        rows = np.arange(0, n - _THINNING, _THINNING)
        rows += np.random.default_rng(0).integers(_THINNING, size=len(rows))
        Z, w = rows_of(self.design.rows.dense[rows]), _THINNING * self.problem.w[rows]
        band, costs = BandNewton(Z, self.y[rows], w, l2, intercept, self.squared), Costs.of(Z)
        steps = _STAGE_STEPS
        while steps and band.gap > _ROUGH and not (band.is_stuck or self.limit):
            steps -= len(band.run(steps, _ROUGH, costs))
        return band.theta

    def _round_less_and_less(self, rows: LocalRows) -> None:
        """The rounded hinge's dual variables are the hinge's too, and set the next one's leads."""
        tol, theta, width = self.problem.settings.tol, self.theta, 1.0
        lead = np.abs(self.pull[0]) / self.problem.w
        while self.goes_on and width > _NARROWEST:
            gap = relative_gap(self.objective, self.bound, self.at_zero)
            rows.change_loss(RoundedHinge(width, lead=width * lead))
            stage = self.problem.changed(
                tol=max(min(gap, 0.3) / 30, tol / 4), max_iter=min(self.steps_left, _STAGE_STEPS)
            )
            found = stage.minimise(rows, theta, self.problem.gauge(0.0))
            theta, width = found.theta, width / _NARROWING
            self.objectives += [self.objective] * (len(found.objectives) - 2)
            self._offer_primal(theta, rows.scores)
            self._offer_dual(pull := _pull_of(found)[0])
            lead = np.abs(pull) / self.problem.w
            self.gauge.report(relative_gap(self.objective, self.bound, self.at_zero))
        rows.change_loss(self.loss)

    def _solve_exactly(self) -> None:
        problem = self.problem
        pull, theta, steps = solve_exactly(problem, self.sign, self.steps_left)
        self.objectives += [self.objective] * (steps - 1)
        self._offer_primal(theta[None], scores_of(self.design.rows, theta[None]))
        self._offer_dual(pull)

    def _stretch(self) -> None:
        """Widen the margins by a hair if a huge C magnifies their last digits into the gap."""
        problem, design, tol = self.problem, self.design, self.problem.settings.tol
        sizes = 1 + np.abs(design.centre[design.columns]) / design.scale
        rounding = 2.0**-52 * float(np.abs(self.theta[0, : len(sizes)]) @ sizes)  # of a score
        if rounding * self.at_zero <= 0.01 * tol * self.objective:
            return
        theta = self.theta * (1 + min(1e4 * rounding, tol / 8))  # The gap grows by twice that.
        before, after = (
            self.rows.start(problem.as_stored(each)) + self.penalty.value(each)
            for each in (self.theta, theta)
        )
        if after < before or relative_gap(after, self.bound, self.at_zero) <= tol:
            self.theta, self.objective, self.objectives[-1] = theta, after, after

    def _descend(self) -> None:
        """The columns share a scale, so the problem is l2 × (½‖θ‖² + Σ U loss)."""
        Z, n, l2 = self.design.rows, len(self.y), max(self.penalty.l2[0], 1e-290)
        U, tol = self.problem.w / l2, self.problem.settings.tol
        top, ridge = (np.full(n, np.inf), 0.5 / U) if self.squared else (U, np.zeros(n))
        descent = DualDescent(Z, self.sign, top, ridge, self.design.intercept)
        margins, longest = np.zeros(n), _ROUND_NUMBERS / (n * (Z.mean_length + 10))
        goal, most_passes = tol, _MOST_PASSES[self.squared]
        while self.goes_on and descent.work < most_passes:
            descent.run(margins, min(max(25, descent.work / 2), max(longest, 1)), goal)
            alpha, theta, goal = descent.alpha, descent.theta[None].copy(), goal / 2
            scores = scores_of(Z, theta)
            self._offer_primal(theta, scores)
            margins = self.sign * scores[0]
            # The dual's value if the multipliers balanced; only `lower_bound` proves anything.
            hope = l2 * (alpha.sum() - (ridge * alpha) @ alpha / 2) - self.penalty.value(theta)
            hope -= l2 * self.design.intercept * theta[0, -1] * (alpha @ self.sign)
            gap = relative_gap(self.objective, hope, self.at_zero)
            if gap <= tol or self.limit or descent.work >= most_passes:
                self._offer_dual(l2 * alpha * self.sign)
            self.gauge.report(max(gap, tol))

    def _offer_primal(self, theta: Floats, scores: Floats) -> None:
        """End a step, and keep θ if it is the best so far."""
        short = np.maximum(1 - self.sign * scores[0], 0)
        loss = float(self.problem.w @ (short * short if self.squared else short))
        objective = loss + self.penalty.value(theta)
        if objective < self.objective:
            self.theta, self.objective = theta, objective
        self.objectives.append(self.objective)

    def _offer_dual(self, pull: Floats) -> None:
        self._prove(self.loss.into_domain(pull[None], self.y, self.problem.w))

    def _prove(self, pull: Floats) -> None:
        """Keep pulls that are in the loss's domain, if their bound is the best so far."""
        w, tol = self.problem.w, self.problem.settings.tol
        dual = Multipliers(self.design.rows, self.y, w, self.loss, pull)
        enough = self.objective * (1 - tol)
        bound = lower_bound(dual, self.penalty, self.theta, self.design.intercept, enough)
        if bound > self.bound:
            self.pull, self.bound = pull, bound


def _pull_of(found: Minimum) -> Floats:
    assert isinstance(found.proof.dual, Multipliers)
    return found.proof.dual.pull
