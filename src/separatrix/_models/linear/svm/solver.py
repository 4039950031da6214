"""The linear SVM, for each class against the rest:

    minimise  penalty(a) + C Σ_k s_k max(0, 1 − y_k (aᵀx_k + b))ᵖ,   with p = 1 or 2.

Up to four methods run in turn, until the duality gap is within `tol`:

1. Dual coordinate descent, if X is wide, or dense under a strong penalty.
2. The finite Newton method, if X has few columns.
3. The general Newton solver. It takes the hinge as a sequence of ever sharper Huber hinges.
4. An interior-point method, for the hinge only.
"""

import numpy as np
from scipy import sparse

from separatrix._core.certificate import StopReason
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.linear.fit import Fit
from separatrix._models.linear.newton.design import rows_of
from separatrix._models.linear.newton.duality import LocalDual, lower_bound, relative_gap
from separatrix._models.linear.newton.losses import Hinge, HuberHinge, signs, squared_hinge
from separatrix._models.linear.newton.problem import Problem, Settings
from separatrix._models.linear.newton.products import scores_of, transpose_times
from separatrix._models.linear.newton.row_sums import InMemoryDataTerm
from separatrix._models.linear.newton.solver import NewtonResult
from separatrix._models.linear.svm.dual_coordinate_descent import DualCoordinateDescent
from separatrix._models.linear.svm.finite_newton import MIN_SMOOTHING, Costs, FiniteNewton
from separatrix._models.linear.svm.interior_point import is_affordable, solve_exactly
from separatrix._models.linear.svm.small_cholesky import factor_cost
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import Monitor, SubtaskProgress
from separatrix._runtime.threads import parallel_map

# X is wide if it has more columns than this, and more than half as many columns as rows.
_MIN_WIDE_COLUMNS = 200
# The next three are keyed by whether the hinge is squared.
# C × total weight × a column's variance estimates the dual's condition number. Below this,
# coordinate descent costs less than a Hessian.
_WELL_CONDITIONED = {True: 50, False: 250}
# The most passes of coordinate descent.
_MAX_PASSES = {True: 100, False: 200}
# The finite Newton method is used if a full Gram matrix costs at most this many passes over X,
# and its factorisation at most `_FACTOR_BUDGET`.
_GRAM_BUDGET = {True: 30, False: 100}
_FACTOR_BUDGET = 30
_MAX_FINITE_NEWTON_STEPS = 400
_MAX_STAGE_STEPS = 60
# Below this value of rows × columns², extra steps are nearly free, and aim for a smaller gap.
_TINY, _TINY_GAP = 2e5, 1e-12
# With `_TALL` rows for each column, start from a rough fit to one row in `_SUBSAMPLING`.
_TALL, _SUBSAMPLING, _ROUGH_GAP = 1000, 8, 1e-3
# Python's overhead for one pass, in nanoseconds.
_OVERHEAD = 3e4
# Coordinate descent returns to Python after reading this many numbers, so that Ctrl-C works.
_ROUND_NUMBERS = 2e8


def fit_svms(
    X: Matrix, labels: list[Ints], s: Floats, squared: bool, settings: Settings, monitor: Monitor
) -> list[Fit]:
    """Fit one SVM for each vector of labels 0 and 1. The multipliers are α y."""
    n, strength = X.shape[0], settings.C * float(s.sum())
    use_descent = settings.l1_ratio == 0 and _suits_descent(X, strength, squared)
    problem = Problem.of(X, s, settings, monitor, common_scale=use_descent)
    is_large = n * problem.design.rows.mean_length > 1e5
    n_parallel = min(settings.threads, len(labels)) if is_large else 1
    if n_parallel > 1:
        problem = problem.with_settings(threads=-(-settings.threads // n_parallel))

    costs = _finite_newton_costs(problem, squared)

    def fit(y: Ints) -> Fit:
        with np.errstate(all="ignore"):
            svm = _BinarySVM(problem, y, squared, problem.gauge(1 / len(labels)))
            return svm.solve(use_descent, costs)

    return parallel_map(fit, labels, n_parallel, monitor.cancel)


def _suits_descent(X: Matrix, strength: float, squared: bool) -> bool:
    """Tell whether to start with coordinate descent. `strength` is C times the total weight."""
    n, d = X.shape
    used = min(d, X.nnz) if sparse.issparse(X) else d
    if used > max(_MIN_WIDE_COLUMNS, n / 2):
        return True
    if sparse.issparse(X):  # Without a factored Hessian, the hinge needs very many products.
        return not squared and not _affords_factor(used, X.nnz + 10 * n)
    if d < _MIN_WIDE_COLUMNS / 2:
        return False
    return bool(strength * X[:: 1 + n // 64].var(0).mean() <= _WELL_CONDITIONED[squared])


def _affords_factor(width: int, one_pass: float) -> bool:
    return factor_cost(width) <= _FACTOR_BUDGET * (one_pass + _OVERHEAD)


def _finite_newton_costs(problem: Problem, squared: bool) -> Costs | None:
    """Return the costs of the finite Newton method, if it suits the problem."""
    if problem.settings.l1_ratio or not len(problem.design.scale):
        return None
    costs = Costs.of(problem.design.rows)
    suits = costs.gram <= _GRAM_BUDGET[squared] * (costs.scores + _OVERHEAD)
    return costs if suits and _affords_factor(problem.design.shape[1], costs.scores) else None


class _BinarySVM:
    """One binary SVM, with the best primal and dual points that any method has found."""

    def __init__(self, problem: Problem, y: Ints, squared: bool, gauge: SubtaskProgress) -> None:
        self.problem, self.y, self.squared, self.gauge = problem, y, squared, gauge
        self.design, self.penalty, self.sign = problem.design, problem.penalty, signs(y)
        self.loss = squared_hinge(y, problem.w) if squared else Hinge(y, problem.w)
        self.at_zero = float(len(y))  # The weights have mean 1.
        self.theta: Floats = np.zeros((1, self.design.shape[1]))
        self.dual: Floats = np.zeros((1, len(y)))
        self.objective, self.bound = self.at_zero, 0.0
        self.objectives = [self.objective]

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.bound, self.at_zero)

    @property
    def is_tiny(self) -> bool:
        return len(self.y) * self.theta.size**2 <= _TINY

    @property
    def steps_left(self) -> int:
        return self.problem.settings.max_iter + 1 - len(self.objectives)

    @property
    def limit(self) -> StopReason | None:
        if self.problem.monitor.out_of_time():
            return "max_time"
        return "max_iter" if self.steps_left <= 0 else None

    @property
    def should_continue(self) -> bool:
        return self.gap > self.problem.settings.tol and not self.limit

    @cached_property
    def rows(self) -> InMemoryDataTerm:
        return self.problem.row_sums(self.loss)

    def solve(self, use_descent: bool, costs: Costs | None) -> Fit:
        problem, gradient = self.problem, None
        if use_descent and len(self.design.scale):
            self._coordinate_descent()
        if costs is not None and self.should_continue:
            self._finite_newton(costs)
        if self.squared and self.should_continue:
            rest = problem.with_settings(max_iter=self.steps_left)
            found = rest.minimise(self.rows, self.theta, self.gauge)
            self.theta, gradient = found.theta, found.gradient
            self.objectives += found.objectives[1:]
            if found.dual_point.bound > self.bound:
                self.dual, self.bound = _dual_of(found), found.dual_point.bound
        elif not self.squared:
            if self.should_continue and not self.is_tiny:
                self._proximal_multipliers(self.rows)
            if self.should_continue and is_affordable(self.design):
                self._interior_point()
            self._inflate_margins()
        if gradient is None:  # For the hinge, the multipliers choose among the subgradients.
            gradient = -transpose_times(self.design.rows, self.dual)
        self.gauge.finish()
        fit = problem.finish(
            self.rows, self.theta, gradient, self.objectives, self.bound, self.limit
        )
        return fit._replace(multipliers=self.dual[0] * problem.objective_scale)

    def _finite_newton(self, costs: Costs) -> None:
        problem, Z, tol = self.problem, self.design.rows, self.problem.settings.tol
        l2, intercept = self.penalty.l2, self.design.intercept
        solver = FiniteNewton(Z, self.y, problem.w, l2, intercept, self.squared)
        if not Z.is_sparse and len(self.y) > _TALL * max(self.theta.size, 20):
            theta = self._fit_subsample()
            solver.start_from(theta, self.sign * scores_of(Z, theta[None])[0])
        # Aim a little below `tol`, because the final bound has rounding errors of its own.
        goal = max(min(0.9 * tol, _TINY_GAP if self.is_tiny else 1), 1e-15)
        before = len(self.objectives)
        while solver.gap > goal and not (solver.is_stalled or self.limit):
            steps = min(self.steps_left, _MAX_FINITE_NEWTON_STEPS + before - len(self.objectives))
            if steps == 0:
                break
            self.objectives += [min(v, self.objective) for v in solver.run(steps, goal, costs)]
            self.gauge.report(max(solver.gap, tol))
        if len(self.objectives) > before:
            self.objectives.pop()
            self._update_primal(solver.theta[None], scores_of(Z, solver.theta[None]))
            self._update_dual(solver.alpha[None] * self.sign)

    def _fit_subsample(self) -> Floats:
        n, l2, intercept = len(self.y), self.penalty.l2, self.design.intercept
        rows = np.arange(0, n - _SUBSAMPLING, _SUBSAMPLING)
        rows += np.random.default_rng(0).integers(_SUBSAMPLING, size=len(rows))
        Z, w = rows_of(self.design.rows.dense[rows]), _SUBSAMPLING * self.problem.w[rows]
        solver, costs = FiniteNewton(Z, self.y[rows], w, l2, intercept, self.squared), Costs.of(Z)
        steps = _MAX_STAGE_STEPS
        while steps and solver.gap > _ROUGH_GAP and not (solver.is_stalled or self.limit):
            steps -= len(solver.run(steps, _ROUGH_GAP, costs))
        return solver.theta

    def _proximal_multipliers(self, rows: InMemoryDataTerm) -> None:
        """Run the proximal method of multipliers, with the general Newton solver for each stage.

        A Huber hinge's dual variables are feasible for the hinge too. They set the next stage's
        shifts.
        """
        tol, theta, width = self.problem.settings.tol, self.theta, 1.0
        ratios = np.abs(self.dual[0]) / self.problem.w
        while self.should_continue and width > MIN_SMOOTHING:
            rows.change_loss(HuberHinge(self.y, self.problem.w, width=width, shift=width * ratios))
            stage = self.problem.with_settings(
                tol=max(min(self.gap, 0.3) / 30, tol / 4),
                max_iter=min(self.steps_left, _MAX_STAGE_STEPS),
            )
            found = stage.minimise(rows, theta, self.problem.gauge(0.0))
            theta, width = found.theta, width / 2
            self.objectives += [self.objective] * (len(found.objectives) - 2)
            self._update_primal(theta, rows.scores)
            self._project_dual(dual := _dual_of(found)[0])
            ratios = np.abs(dual) / self.problem.w
            self.gauge.report(self.gap)
        rows.change_loss(self.loss)

    def _interior_point(self) -> None:
        problem = self.problem
        dual, theta, steps = solve_exactly(problem, self.sign, self.steps_left)
        self.objectives += [self.objective] * (steps - 1)
        self._update_primal(theta[None], scores_of(self.design.rows, theta[None]))
        self._project_dual(dual)

    def _inflate_margins(self) -> None:
        """Scale θ up slightly if a huge C would turn rounding in the margins into a large gap."""
        problem, design, tol = self.problem, self.design, self.problem.settings.tol
        sizes = 1 + np.abs(design.centre[design.columns]) / design.scale
        rounding = 2.0**-52 * float(np.abs(self.theta[0, : len(sizes)]) @ sizes)  # of a score
        if rounding * self.at_zero <= 0.01 * tol * self.objective:
            return
        theta = self.theta * (1 + min(1e4 * rounding, tol / 8))  # The gap grows by twice that.
        before, after = (
            self.rows.evaluate(problem.round_trip(each)) + self.penalty.value(each)
            for each in (self.theta, theta)
        )
        if after < before or relative_gap(after, self.bound, self.at_zero) <= tol:
            self.theta, self.objective, self.objectives[-1] = theta, after, after

    def _coordinate_descent(self) -> None:
        """The columns share one scale, so the objective is l2 × (½‖θ‖² + Σ U loss)."""
        Z, n, l2 = self.design.rows, len(self.y), max(self.penalty.l2[0], 1e-290)
        U, tol = self.problem.w / l2, self.problem.settings.tol
        upper, ridge = (np.full(n, np.inf), 0.5 / U) if self.squared else (U, np.zeros(n))
        descent = DualCoordinateDescent(Z, self.sign, upper, ridge, self.design.intercept)
        margins, round_passes = np.zeros(n), _ROUND_NUMBERS / (n * (Z.mean_length + 10))
        goal, max_passes = tol, _MAX_PASSES[self.squared]
        while self.should_continue and descent.work < max_passes:
            descent.run(margins, min(max(25, descent.work / 2), max(round_passes, 1)), goal)
            alpha, theta, goal = descent.alpha, descent.theta[None].copy(), goal / 2
            scores = scores_of(Z, theta)
            self._update_primal(theta, scores)
            margins = self.sign * scores[0]
            # The dual value if Σ α y were zero. Only `lower_bound` gives a true bound.
            estimate = l2 * (alpha.sum() - (ridge * alpha) @ alpha / 2) - self.penalty.value(theta)
            estimate -= l2 * self.design.intercept * theta[0, -1] * (alpha @ self.sign)
            gap = relative_gap(self.objective, estimate, self.at_zero)
            if gap <= tol or self.limit or descent.work >= max_passes:
                self._project_dual(l2 * alpha * self.sign)
            self.gauge.report(max(gap, tol))

    def _update_primal(self, theta: Floats, scores: Floats) -> None:
        """End a step, and keep θ if it is the best so far."""
        slack = np.maximum(1 - self.sign * scores[0], 0)
        loss = float(self.problem.w @ (slack * slack if self.squared else slack))
        objective = loss + self.penalty.value(theta)
        if objective < self.objective:
            self.theta, self.objective = theta, objective
        self.objectives.append(self.objective)

    def _project_dual(self, dual: Floats) -> None:
        self._update_dual(self.loss.project(dual[None]))

    def _update_dual(self, dual: Floats) -> None:
        """Keep these feasible dual variables if their bound is the best so far."""
        sums = LocalDual(self.design.rows, self.loss, dual)
        enough = self.objective * (1 - self.problem.settings.tol)
        bound = lower_bound(sums, self.penalty, self.theta, self.design.intercept, enough)
        if bound > self.bound:
            self.dual, self.bound = dual, bound


def _dual_of(found: NewtonResult) -> Floats:
    assert isinstance(found.dual_point.dual, LocalDual)
    return found.dual_point.dual.variables
