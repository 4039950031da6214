"""Ridge regression, with an α for each target:

    minimise  Σ_k s_k (y_k − aᵀx_k − b)² + α ‖a‖²,   optionally with a ≥ 0.

One Cholesky solve of the normal equations is usually exact, and the duality gap proves it. If not,
the slower solver of `linear/ridge.py` takes over, which copes with any rank and any size. The bound
a ≥ 0 needs coordinate descent.
"""

from dataclasses import dataclass, replace

import numpy as np

from separatrix._core.certificate import Certificate, combine
from separatrix._core.types import Floats, Ints
from separatrix._models.linear.elastic_net.duality import Penalty, certify
from separatrix._models.linear.elastic_net.solver import solve_elastic_net
from separatrix._models.linear.fit import Fit
from separatrix._models.linear.newton.preconditioners import factored
from separatrix._models.linear.ridge import MAX_FACTOR_SIZE, MAX_STEPS, RidgeProblem, with_status
from separatrix._models.linear.squared_loss import SquaredLoss
from separatrix._models.regression_inputs import RegressionData, check_representable
from separatrix._runtime.background import run_interruptibly
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import Monitor

# A direct solve that leaves a larger gap has lost digits of the coefficients.
_EXACT_GAP = 1e-14


@dataclass(frozen=True)
class RidgeRegression:
    data: RegressionData
    alphas: Floats  # one for each target
    fit_intercept: bool
    positive: bool
    tol: float

    @cached_property
    def groups(self) -> list[tuple[Ints, RidgeProblem]]:
        """The targets that share an α, and their problem."""
        X, y, weights, _, _ = self.data
        Y, groups = y.reshape(len(y), -1), []
        for alpha in np.unique(self.alphas):
            targets, penalties = np.flatnonzero(self.alphas == alpha), np.full(X.shape[1], alpha)
            problem = RidgeProblem(X, Y[:, targets], weights, penalties, self.fit_intercept)
            groups.append((targets, problem))
        return groups

    def _penalties(self, loss: SquaredLoss) -> list[Penalty]:
        return [Penalty(0.0, alpha / loss.total, self.positive) for alpha in self.alphas.tolist()]

    def _scaled(self, certificate: Certificate, factor: float) -> Certificate:
        return with_status(replace(certificate, objective=factor * certificate.objective), self.tol)

    def certify(self, coef: Floats, intercept: Floats) -> list[Certificate]:
        if self.positive:
            loss = SquaredLoss(self.data, self.fit_intercept, 1, Monitor())
            found = certify(loss, self._penalties(loss), coef, intercept, self.tol)
            return [self._scaled(each, 2 * loss.total) for each in found]
        return [
            self._scaled(problem.certify_parameters(coef[targets], intercept[targets]), 2)
            for targets, problem in self.groups
        ]

    def solve(
        self, max_iter: int | None, threads: int, monitor: Monitor, loss: SquaredLoss | None = None
    ) -> Fit:
        """`loss` is that of the data, if the caller already has it."""
        max_iter, size = max_iter or MAX_STEPS, min(self.data.X.shape)
        fit = None
        if self.positive or (self.alphas.all() and size <= MAX_FACTOR_SIZE):
            loss = loss or SquaredLoss(self.data, self.fit_intercept, threads, monitor)
            if self.positive:
                fit = solve_elastic_net(loss, self._penalties(loss), self.tol, max_iter)
            else:
                fit = self._solve_directly(loss, size)
            if fit:
                fit = fit._replace(certificate=self._scaled(fit.certificate, 2 * loss.total))
        fit = fit or self._solve_carefully(max_iter, monitor)
        check_representable(fit.coef, fit.intercept, fit.certificate.objective)
        stopped = fit.certificate.status == "stopped"
        return fit._replace(limit=fit.limit or "rounding" if stopped else None)

    def _solve_directly(self, loss: SquaredLoss, size: int) -> Fit | None:
        if loss.width == 0:
            return None
        theta = run_interruptibly(size, lambda: _normal_equations(loss, self.alphas / loss.total))
        coef, intercept = loss.parameters(theta)
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            return None
        found = certify(loss, self._penalties(loss), coef, intercept, tol=1.0)
        certificate = replace(combine(found, loss.monitor.seconds), iterations=1)
        if certificate.gap is None or certificate.gap > _EXACT_GAP:
            return None
        return Fit(coef, intercept, certificate, None, np.array([[1, certificate.gap]]))

    def _solve_carefully(self, max_iter: int, monitor: Monitor) -> Fit:
        coef = np.empty((len(self.alphas), self.data.X.shape[1]))
        intercept, fits = np.empty(len(coef)), []
        for targets, problem in self.groups:
            fits.append(problem.solve(monitor, max_iter))
            coef[targets], intercept[targets] = fits[-1].coef, fits[-1].intercept
        certificate = combine([self._scaled(fit.certificate, 2) for fit in fits], monitor.seconds)
        last = max(fits, key=lambda fit: (fit.limit is not None, fit.certificate.iterations))
        history = last.history * [1, 2 if last.certificate.gap is None else 1]
        return Fit(coef, intercept, certificate, last.limit, history)


def _normal_equations(loss: SquaredLoss, strengths: Floats) -> Floats:
    """Solve in the columns or, if they are fewer, in the rows."""
    Y, root, by_rows = loss.centred(loss.Y), np.sqrt(loss.s), len(loss.s) < loss.width
    H, B = (loss.kernel(), Y * root) if by_rows else (loss.gram(), loss.correlations(Y))
    if not np.isfinite(H.diagonal()).all():
        return np.full((len(Y), loss.width), np.nan)
    for l2 in set(strengths.tolist()):
        inverse = factored(H, np.full(len(H), l2) if by_rows else loss.l2_strengths(l2))
        for target in np.flatnonzero(strengths == l2):
            B[target] = inverse(B[target])
    return loss.correlations(loss.centred(B / root)) * loss.design.scale**2 if by_rows else B
