"""The two-class support vector machine:

    minimise ½‖a‖² + Σ U_k max(0, 1 − y_k (aᵀφ(x_k) + b)),

where U_k is C times the row's weight; with U = ∞, every margin must reach 1. This file decides
which method runs when. SMO goes first, on float32 kernel values where they are accurate enough.
Once it has used as much work as an interior-point solve would, the two take turns. Whatever
ran, the claim rests only on scores recomputed in float64.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dnrm2

from separatrix._core.certificate import Certificate, Limit
from separatrix._core.errors import DataError, NotSeparableError, ParameterError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.kernel.kernels import is_convex_on
from separatrix._models.kernel.matrix import exact_scores
from separatrix._models.kernel.smo.decomposition import Descent
from separatrix._models.kernel.smo.duality import Duality, certify, intercept_of, measure
from separatrix._models.kernel.smo.interior_steps import Finisher
from separatrix._models.kernel.smo.problem import Dual, start_dual
from separatrix._models.kernel.smo.resources import Resources
from separatrix._models.kernel.smo.working_set import WHOLE
from separatrix._models.kernel.tiles import LINEAR
from separatrix._numerics.interior_point import FeatureSystem, interior_point
from separatrix._numerics.separability import Witness, as_witness, hyperplane_or_witness
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import Gauge, OutOfTime

# Small problems are solved to this violation whatever `tol` is: it costs next to nothing.
EXACT = 1e-10
# Under a hard margin α |K| is capped here. Beyond it, scores would have few digits left.
_HARD_CAP = 1e12
# The most columns for which the linear kernel is finished in the primal.
_MOST_PRIMAL_COLUMNS = 2500
# Work, in the rough nanoseconds of `run_rounds`.
_FIRST_SLICE = 3e5
# Turns without progress after which rounding is taken to be in the way.
_PATIENCE = 4


# Steps taken, and the relative gap then. Unless the problem is convex, it bounds nothing.
History = list[tuple[int, float]]


class PairSolution(NamedTuple):
    beta: Floats
    intercept: float  # at the space's centre
    weights: Floats | None  # for the linear kernel
    certificate: Certificate
    limit: Limit | None
    history: History


class _Candidate(NamedTuple):
    beta: Floats
    intercept: float
    weights: Floats | None
    duality: Duality


def solve_pair(
    resources: Resources,
    index: Ints,
    y: Floats,
    U: Floats,
    factors: Sequence[float],
    gauges: Sequence[Gauge],
) -> list[PairSolution]:
    """Solve the problem on rows `index` of the data, or raise `NotSeparableError`.

    It is solved under U times each of the rising `factors`, from the last solution and its cache.
    """
    pair, path = _Pair(resources, index, y, U * factors[0]), []
    for k, gauge in enumerate(gauges):
        if k:
            pair.widen(U * factors[k])
        path.append(pair.solve(gauge))
    return path


class _Pair:
    def __init__(self, resources: Resources, index: Ints, y: Floats, U: Floats) -> None:
        self.resources, self.y = resources, y
        self.tol = resources.settings.tol
        self.magnitude = max(float(resources.magnitudes[index].max()), 1e-290)
        self.roundings = resources.roundings[index]
        self.hard = math.isinf(U[0])
        self.U = np.full(len(y), _HARD_CAP / self.magnitude) if self.hard else U
        self.dual = start_dual(index, y, self.U)
        self.linear = resources.space.formula.kind == LINEAR
        known = resources.space.kernel.is_positive_semidefinite
        self.convex = is_convex_on(resources.space.rows.dense, index) if known is None else known
        self.goal = min(self.tol, EXACT) if self.convex and len(y) <= WHOLE else self.tol
        self.needs_gap = self.convex and not resources.settings.trial
        self.descent: Descent | None = None
        self.steps = 0
        self.history: History = []

    def widen(self, U: Floats) -> None:
        """Raise all bounds by one factor, and β with them if that gives the better start."""
        dual, y, factor = self.dual, self.y, float(U[0] / self.U[0])
        if y @ dual.beta > (factor + 1) / 2 * (dual.beta @ (y - dual.g)):
            dual.beta[:] = dual.beta / self.U * U
            dual.g[:] = y - factor * (y - dual.g)
        self.U = U
        dual.lo[:], dual.hi[:] = np.minimum(y * U, 0.0), np.maximum(y * U, 0.0)

    def solve(self, gauge: Gauge) -> PairSolution:
        self.gauge, self.steps, self.history = gauge, 0, []
        self.finisher = Finisher(self.resources, self.dual)
        if not self.dual.beta.any():
            self.history.append((0, 1.0))
        descent = self._descent(self._float32_will_do())
        best, highest_dual, idle, turn = None, -math.inf, 0, 0
        while True:
            turn += 1
            crawls = self._descend(descent, first=turn == 1)
            descent.catch_up()
            latest = self._assess(after_float32=descent.single and not crawls)
            # In float32, a near miss is mended by going on from the corrected gradient.
            stuck = crawls or not descent.single or turn > 2
            if stuck and not self._is_final(latest):
                if self._has_primal_route():
                    return self._result(min(latest, self._solve_primal(), key=self._shortfall))
                latest = self._exact_step(latest)
                descent = self._descent(single=False)

            progress = (
                best is None
                or self._shortfall(latest) < self._shortfall(best) / 2
                or latest.duality.dual > highest_dual + max(1e-7, self._noise()) * abs(highest_dual)
            )
            idle = 0 if progress else idle + 1
            highest_dual = max(highest_dual, latest.duality.dual)
            best = min(latest, best or latest, key=self._shortfall)
            good_enough = stuck and self._shortfall(best) <= self.tol
            if good_enough or self._is_final(best) or idle == _PATIENCE:
                return self._result(best)

    def _descent(self, single: bool) -> Descent:
        if self.descent is None or self.descent.single != single:
            self.descent = Descent(self.resources, self.dual, single)
        return self.descent

    def _float32_will_do(self) -> bool:
        if len(self.y) <= WHOLE or self.tol < 1e-6:
            return False
        errors = self.resources.float32_errors[self.dual.data_rows]
        in_range = self.magnitude < 1e30 and errors.max() < 1e25
        return bool(in_range and np.mean(errors * self.U) < 0.1)

    def _descend(self, descent: Descent, first: bool) -> bool:
        """Run SMO until it seems done, or a limit is met. Return whether it crawled instead."""
        n, target, work, start = len(self.y), 0.95 * self.goal, 0.0, self.steps
        primal = self._has_primal_route()
        alone = self.resources.problems == 1 and not self.resources.settings.trial
        budget = self._primal_cost() if primal else 3e6
        while not self._limit():
            if work >= budget:
                if primal:
                    return True
                cost = self.finisher.cost() if self.convex else 1e9
                # Sound problems take a few steps a row; large ones should not be cut short.
                if work >= cost and (self.steps - start > 10 * n or not first):
                    return True
                budget = max(cost, 1.25 * work)
            # Where there is one curve to draw, the first slices are short, to give it points.
            most = min(budget - work, 2 * work + _FIRST_SLICE if alone else math.inf)
            violation, steps, used = descent.advance(target, self._steps_left(), most)
            self.steps, work = self.steps + steps, work + used
            self.gauge.report(violation / 2)
            if target < violation < self._noise() or self._hit_cap():
                return True
            if violation > target:
                if not self.history or self.steps > 1.5 * self.history[-1][0]:
                    self._record(self._measure(None, descent.estimate())[1])
            else:
                gap = self._measure(None)[1].gap if self.needs_gap else 0.0
                if gap <= 0.95 * self.tol or target < 1e-13:
                    break
                # The gap, as a share of the dual, falls in step with the violation.
                share = max(0.5 * self.tol * (1 - gap) / gap, 1e-3)
                target = share * min(target, max(violation, 0.0))
        return False

    def _assess(self, after_float32: bool = False, weights: Floats | None = None) -> _Candidate:
        """Recompute the gradient in float64, and measure the current point."""
        dual, y = self.dual, self.y
        if self.linear:
            if weights is None:
                weights = self._features.T @ dual.beta
            dual.g[:] = y - self._features @ weights
        elif not (self.resources.settings.trial and after_float32):
            rows = self._rows_in_doubt() if after_float32 else np.arange(len(y))
            scores = exact_scores(self.resources, dual.data_rows[rows], dual.beta[rows])
            dual.g[rows] = y[rows] - scores
        b, duality = self._measure(weights)
        if not self.linear:
            noise = self._noise()
            residual, gap = max(duality.residual, noise), max(duality.gap, min(noise, 1.0))
            duality = duality._replace(residual=residual, gap=gap)
        return _Candidate(dual.beta.copy(), b, weights, duality)

    def _noise(self) -> float:
        """Return the rounding error of a kernel score. No smaller violation can be vouched for."""
        return 2.0**-52 * self.magnitude * float(dnrm2(self.roundings * self.dual.beta))

    def _hit_cap(self) -> bool:
        return self.hard and bool(np.abs(self.dual.beta).max() > self.U[0] / 2)

    def _rows_in_doubt(self) -> Ints:
        """Return the support vectors, and the rows that float32's error could put in the margin.

        The others add nothing to the objective, the gap or the violation, whatever their error.
        """
        dual, y = self.dual, self.y
        errors = self.resources.float32_errors[dual.data_rows] * np.abs(dual.beta).sum()
        clearance = y * (intercept_of(y, self.U, dual.beta, dual.g) - dual.g)
        in_doubt = dual.beta != 0
        # The intercept is a mean over support vectors, so it can be off by their error.
        in_doubt |= clearance <= errors + (self.tol + errors[in_doubt].max(initial=0))
        return np.flatnonzero(in_doubt)

    def _measure(self, weights: Floats | None, dual: Dual | None = None) -> tuple[float, Duality]:
        *_, beta, g = dual or self.dual
        norm, mismatch = -1.0, 0.0
        if weights is not None:
            difference = weights - self._features.T @ beta
            norm, mismatch = float(weights @ weights), float(difference @ difference) / 2
        b = intercept_of(self.y, self.U, beta, g)
        return b, measure(self.y, self.U, beta, g, b, self.hard, norm, mismatch)

    def _record(self, duality: Duality) -> None:
        self.history.append((self.steps, duality.gap))

    def _exact_step(self, current: _Candidate) -> _Candidate:
        self._refuse_if_hulls_meet(current)
        if not self.convex:
            return current
        self.steps += self.finisher.step(current.intercept, self._steps_left())
        latest = self._stretched(self._assess())
        self._refuse_if_hulls_meet(latest)
        return latest

    def _has_primal_route(self) -> bool:
        width = self.resources.space.rows.dense.shape[1]
        return self.linear and width <= min(_MOST_PRIMAL_COLUMNS, max(2 * len(self.y), 200))

    def _primal_cost(self) -> float:
        n, d = self._features.shape
        return float(25 * (n * (d * d / 40 + 8 * d + 150) + d**3 / 90 + 1.5e5))

    def _solve_primal(self) -> _Candidate:
        if self.hard:
            # At the optimum Σ α = ‖a‖², so any separating hyperplane bounds the multipliers.
            self.U = np.full(len(self.y), 2 * self._separating_norm)
            self.dual = start_dual(self.dual.data_rows, self.y, self.U)
        dual = self.dual
        system = FeatureSystem(self._features)
        dual.beta[:], theta, steps = interior_point(
            system, self.y, dual.lo, dual.hi, 0.0, self._steps_left(), self.resources.monitor
        )
        self.steps += steps
        return self._stretched(self._assess(weights=theta[:-1]))

    def _stretched(self, current: _Candidate) -> _Candidate:
        """Widen the margins by a hair if a huge C magnifies their last digits into the gap."""
        factor = 1 + min(100 * current.duality.residual + 1e-13, self.tol / 8)
        beta = current.beta * factor
        if current.duality.gap <= self.tol or np.any(np.abs(beta) > self.U):
            return current
        self.dual.beta[:] = beta
        return self._assess(weights=None if current.weights is None else current.weights * factor)

    def _refuse_if_hulls_meet(self, current: _Candidate) -> None:
        if not self.hard or current.duality.least_margin > 0:
            return
        if self.linear:
            _ = self._separating_norm
            return
        # α / (Σα / 2) weights each class to a point of its hull; the two lie 2‖a‖ / Σα apart.
        alpha = np.abs(current.beta)
        resolution = 2 * math.sqrt(self.magnitude / _HARD_CAP)
        lost_in_rounding = self.convex and current.duality.norm < 0
        if lost_in_rounding or 2 * math.sqrt(abs(current.duality.norm)) < resolution * alpha.sum():
            raise NotSeparableError("", as_witness(alpha, self.y))
        if current.duality.norm < 0:  # Then the dual grows without bound along β.
            raise ParameterError(
                "C=inf has no solution with this kernel matrix, which is not positive"
                " semidefinite. Use a finite C, or another kernel."
            )

    @cached_property
    def _separating_norm(self) -> float:
        """‖a‖² of some hyperplane with margins of 1 or more. Raises if there is none."""
        try:
            answer = hyperplane_or_witness(self._features, self.y, self.resources.monitor)
        except OutOfTime:  # The fit is about to end, so any bound will do.
            return float(self.U[0])
        if isinstance(answer, Witness):
            raise NotSeparableError("", answer.weights)
        return float(answer.coef @ answer.coef)

    @cached_property
    def _features(self) -> Matrix:
        X = self.resources.space.rows.matrix()
        return X if len(self.y) == X.shape[0] else X[self.dual.data_rows]

    def _shortfall(self, candidate: _Candidate) -> float:
        return max(candidate.duality.residual, candidate.duality.gap if self.needs_gap else 0.0)

    def _is_final(self, candidate: _Candidate) -> bool:
        residual = candidate.duality.residual
        exact = residual <= self.goal or residual <= 10 * self._noise()
        done = exact and self._shortfall(candidate) <= self.tol
        return done or self._limit() is not None

    def _steps_left(self) -> int:
        max_iter = self.resources.settings.max_iter
        return 2**62 if max_iter is None else max_iter - self.steps

    def _limit(self) -> Limit | None:
        if self.resources.monitor.out_of_time():
            return "max_time"
        return "max_iter" if self._steps_left() <= 0 else None

    def _result(self, best: _Candidate) -> PairSolution:
        if not (np.isfinite(best.beta).all() and math.isfinite(best.intercept)):
            raise DataError(
                "C times the kernel's values overflows float64. Lower C, or scale the columns"
                " (with StandardScaler, for one)."
            )
        self.gauge.finish()
        self._record(best.duality)
        certificate = certify(best.duality, self.convex, self.tol, self.steps)
        limit = (self._limit() or "rounding") if certificate.status == "stopped" else None
        return PairSolution(
            best.beta, best.intercept, best.weights, certificate, limit, self.history
        )
