"""Weighted ridge regression on several targets, with one penalty λ_j ≥ 0 for each column:

    minimise ½ Σ_k s_k ‖W x_k + b − y_k‖² + ½ Σ_j λ_j ‖W_·j‖².

Centring, weighting and scaling make it ½‖Z V − Y‖² + ½ Σ_j p_j ‖V_j‖², whose Hessian has a unit
diagonal. Where the columns are few, or the rows are few and there is no penalty, that side is
factored and Newton's step is the answer. Otherwise conjugate gradients find it. Of several
minimisers, every route gives the one of least ‖V‖, which no column's units can change.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from separatrix._core.certificate import Certificate, Limit, Status
from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Matrix
from separatrix._models.linear.whitening import Centred, Whitening, whiten
from separatrix._numerics.moments import column_moments
from separatrix._numerics.rows import shifted
from separatrix._runtime.background import factoring
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import Monitor

TOLERANCE = 1e-6  # on the gap, or on the residual where there is no bound
LARGEST_FACTOR = 4000
MOST_STEPS = 20_000
# Digits are cheap here, so the solver goes well beyond the tolerance.
_AIM = 1e-16
_REFINEMENTS = 4
_STEPS_PER_CHECK = 10
_OUTLIERS = 16
_EPS = float(np.finfo(float).eps)


@dataclass(frozen=True)
class RidgeFit:
    coef: Floats  # (targets, columns)
    intercept: Floats  # (targets,)
    certificate: Certificate
    limit: Limit | None
    history: Floats  # see `history_of`


def solve_ridge(
    X: Matrix,
    Y: Floats,
    weights: Floats,
    penalties: Floats,
    fit_intercept: bool = True,
    monitor: Monitor | None = None,
) -> RidgeFit:
    """Solve the problem for X (dense or CSR) and Y of shape (rows, targets)."""
    monitor = monitor or Monitor()
    problem = _Problem(X, Y, weights, penalties, fit_intercept)
    gauge, checks = monitor.gauge(1.0, TOLERANCE), []
    limit: Limit = "rounding"
    for steps, V in _newton(problem) if problem.is_factored else _cg(problem, monitor):
        reached = problem.certify(V, problem.Y - problem.Z @ V)
        checks.append(replace(reached, iterations=steps))
        gauge.report(reached.residual if reached.gap is None else reached.gap)
        if reached.gap is not None and reached.gap <= _AIM:
            break
        if monitor.out_of_time() or steps >= MOST_STEPS:
            limit = "max_iter" if steps >= MOST_STEPS else "max_time"
            break
    gauge.finish()
    coef, intercept = problem.parameters(V)
    certificate = problem.certify_parameters(coef, intercept)
    certificate = replace(certificate, iterations=steps, seconds=monitor.seconds)
    stopped = certificate.status == "stopped"
    history = history_of([*checks[:-1], certificate])
    return RidgeFit(coef, intercept, certificate, limit if stopped else None, history)


def history_of(checks: Sequence[Certificate]) -> Floats:
    """Return rows of (iteration, gap); or of (iteration, objective) if the last has no gap.

    The optimum is not negative, so a gap that was not yet known is at most 1.
    """
    if checks[-1].gap is None:
        return np.array([(each.iterations, each.objective) for each in checks])
    return np.array([(each.iterations, 1.0 if each.gap is None else each.gap) for each in checks])


def certify_ridge(
    X: Matrix,
    Y: Floats,
    weights: Floats,
    penalties: Floats,
    fit_intercept: bool,
    coef: Floats,
    intercept: Floats,
) -> Certificate:
    """Bound the gap of any solution, shaped as in `RidgeFit`, from the data alone.

    The status is by `TOLERANCE`. If the unpenalised columns are too many to factor, and the rows
    are not fitted exactly, there is no bound, and the most that can be said is "stationary".
    """
    return _Problem(X, Y, weights, penalties, fit_intercept).certify_parameters(coef, intercept)


class _Problem:
    """The problem in its scaled form. Constant columns and weightless rows are left out."""

    def __init__(
        self, X: Matrix, Y: Floats, weights: Floats, penalties: Floats, fit_intercept: bool
    ) -> None:
        if not weights.all():
            rows = np.flatnonzero(weights)
            X, Y, weights = X[rows], Y[rows], weights[rows]
        self.total, self.penalties = float(weights.sum()), penalties
        self.fit_intercept = fit_intercept
        root = np.sqrt(weights / self.total)
        mean, deviation = column_moments(X, weights)
        size = np.hypot(mean, deviation)
        spread = deviation if fit_intercept else size
        self.live = live = np.flatnonzero(spread)
        ridge = np.sqrt(penalties[live]) / np.sqrt(self.total)
        self.scale = np.hypot(spread[live], ridge)
        self.root_p = (ridge / self.scale)[:, None]
        self.p = self.root_p**2
        self.noise = 4 * _EPS * size[live] / self.scale

        # A column that is mostly zero has no large offset, and shifting it would fill it.
        shift = np.where(fit_intercept & (np.abs(mean) > deviation), mean, 0.0)
        A = shifted(X if len(live) == len(mean) else X[:, live], shift[live])
        if sparse.issparse(A):
            A.data = A.data / self.scale[A.indices] * np.repeat(root, np.diff(A.indptr))
        else:
            A /= self.scale
            A *= root[:, None]
        self.Z = Centred(A, root, root @ A * fit_intercept)
        self.x_mean = mean * fit_intercept
        self.x_mean[live] = shift[live] + self.Z.v * self.scale
        self.y_mean = column_moments(Y, weights)[0] * fit_intercept
        self.Y = (Y - self.y_mean) * root[:, None]
        self.at_zero = _half_square(self.Y)

        n, d = A.shape
        self.by_rows = n < d and n <= LARGEST_FACTOR and not self.p.any()
        self.is_factored = self.by_rows or d <= LARGEST_FACTOR
        # The columns to factor. The gap in the others is bounded through their penalties.
        self.factored = np.arange(d) if self.is_factored else np.flatnonzero(self.p == 0)

    @cached_property
    def _columns(self) -> Floats:
        """A whitening basis for the factored columns' block of the Hessian."""
        chosen = self.factored
        if len(chosen) == 0:
            return np.empty((0, 0))
        parts, zero = [self.Z.columns(chosen)], np.zeros(len(chosen))
        if self.p[chosen].any():
            parts.append(Centred(sparse.diags_array(self.root_p[chosen, 0]).tocsr(), zero, zero))
        return factoring(len(chosen), lambda: whiten(parts, self.noise[chosen])).basis

    @cached_property
    def _rows(self) -> Whitening:
        n, d = self.Z.A.shape
        unit = np.sqrt(n / d)  # gives the average row a norm of 1
        rows = Centred(self.Z.A * unit, self.Z.u, self.Z.v * unit).T
        noise = np.full(n, unit * np.linalg.norm(self.noise) / n)
        basis, null = factoring(n, lambda: whiten([rows], noise))
        return Whitening(basis * unit, null)

    def descent(self, V: Floats, R: Floats) -> Floats:
        """Return minus the gradient at V, whose residuals are R."""
        return np.asarray(self.Z.T @ R - self.p * V)

    def newton_step(self, V: Floats) -> Floats:
        R = self.Y - self.Z @ V
        if self.by_rows:
            return np.asarray(self.Z.T @ (self._rows.basis @ (self._rows.basis.T @ R)))
        return np.asarray(self._columns @ (self._columns.T @ self.descent(V, R)))

    def _excess(self, V: Floats, R: Floats, G: Floats) -> float | None:
        """Bound objective − optimum."""
        if self.by_rows:
            return _half_square(R - self._rows.null @ (self._rows.null.T @ R))
        if len(self.factored) > LARGEST_FACTOR:
            return None
        white = self._columns.T @ G[self.factored]
        if self.is_factored:
            return _half_square(white)
        # Once minimised over the unpenalised columns, the rest is p-strongly convex.
        if len(self.factored):
            G = self.descent(V, R - self.Z.columns(self.factored) @ (self._columns @ white))
        rest = np.flatnonzero(self.p)
        return _half_square(white) + _half_square(G[rest] / self.root_p[rest])

    def certify(self, V: Floats, R: Floats, waste: float = 0.0) -> Certificate:
        """`waste` is a part of the objective, outside V, that the optimum does without."""
        G = self.descent(V, R)
        objective = _half_square(R) + _half_square(self.root_p * V) + waste
        if not np.isfinite(objective * self.total):
            raise DataError("The squared errors are more than float64 can hold. Scale the data.")
        tiny = float(np.finfo(float).tiny)
        steepest = max(float(np.abs(G).max(initial=0)), np.sqrt(2 * waste))
        residual = float(steepest / max(np.sqrt(2 * (self.at_zero or objective)), tiny))
        excess = self._excess(V, R, G)
        # The optimum is not negative, so the objective is a bound too.
        bound = objective if excess is None else min(excess + waste, objective)
        gap = bound / max(objective, 1e-12 * self.at_zero, tiny)
        status: Status = "optimal" if gap <= TOLERANCE else "stopped"
        if excess is None and status == "stopped":
            status = "stationary" if residual <= TOLERANCE else "stopped"
            return Certificate(status, objective * self.total, None, residual, 0, 0.0)
        return Certificate(status, objective * self.total, gap, residual, 0, 0.0)

    def parameters(self, V: Floats) -> tuple[Floats, Floats]:
        coef = np.zeros((V.shape[1], len(self.x_mean)))
        coef[:, self.live] = V.T / self.scale
        return coef, self.y_mean - coef @ self.x_mean

    def certify_parameters(self, coef: Floats, intercept: Floats) -> Certificate:
        V = (coef[:, self.live] * self.scale).T
        R = self.Y - self.Z @ V
        bias = coef @ self.x_mean + intercept - self.y_mean
        # Forgive the last bits of an intercept, unless they are enough to show in the predictions.
        rounding = 4 * _EPS * (np.abs(coef) @ np.abs(self.x_mean) + np.abs(self.y_mean))
        bias[np.abs(bias) <= np.minimum(rounding, 1e-5 * np.sqrt(self.at_zero))] = 0
        idle = np.delete(coef * np.sqrt(self.penalties), self.live, axis=1)
        # Without `fit_intercept` an intercept is not feasible, and counts against the solution too.
        return self.certify(V, R, _half_square(bias) + _half_square(idle) / self.total)


def _newton(problem: _Problem) -> Iterator[tuple[int, Floats]]:
    """Yield the solution, and then refinements that undo the rounding of the factor."""
    V = np.zeros((len(problem.live), problem.Y.shape[1]))
    for steps in range(1, _REFINEMENTS + 1):
        V = V + problem.newton_step(V)
        yield steps, V


def _cg(problem: _Problem, monitor: Monitor) -> Iterator[tuple[int, Floats]]:
    """Yield iterates of conjugate gradients (CGLS), run on all the targets at once."""
    V, R = np.zeros((len(problem.live), problem.Y.shape[1])), problem.Y.copy()
    G, boost = problem.descent(V, R), _preconditioner(problem)
    direction = boost * G
    slope, start = _dots(G, direction), _squares(R)
    for steps in range(1, MOST_STEPS + 1):
        # A target whose gradient is mere rounding would be led astray by further steps.
        moving = _squares(G) > 1e-24 * _squares(R) + 1e-30 * start
        image = problem.Z @ direction
        curvature = _squares(image) + _squares(problem.root_p * direction)
        length = np.divide(slope, curvature, out=np.zeros_like(slope), where=moving)
        V += length * direction
        R -= length * image
        G = problem.descent(V, R)
        before, slope = slope, _dots(G, boost * G)
        direction *= np.divide(slope, before, out=np.zeros_like(slope), where=moving)
        direction += boost * G
        if steps % _STEPS_PER_CHECK == 0 or not moving.any() or monitor.out_of_time():
            yield steps, V
        if not moving.any():
            return


def _preconditioner(problem: _Problem) -> Floats:
    """Return a factor for each column's gradient.

    With more columns than rows, most of the Hessian's eigenvalues are the penalties themselves.
    Dividing by those gathers them into one, but for a few columns that would then dwarf the rest.
    """
    n, d = problem.Z.A.shape
    least = np.sort(problem.p[:, 0])[min(_OUTLIERS, d - 1)]
    if n >= d or least == 0:
        return np.ones((d, 1))
    return np.asarray(least / np.maximum(problem.p, least))


def _dots(A: Floats, B: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", A, B))


def _squares(A: Floats) -> Floats:
    return _dots(A, A)


def _half_square(A: Floats) -> float:
    return float(np.vdot(A, A)) / 2
