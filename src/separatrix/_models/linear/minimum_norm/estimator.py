"""The least-norm interpolant."""

from typing import Any, Self

import numpy as np

from separatrix._models.convergence import warn_if_stopped
from separatrix._models.linear.base import LinearRegressor
from separatrix._models.linear.minimum_norm.model import MinimumNormModel
from separatrix._models.linear.minimum_norm.problem import MinimumNormProblem
from separatrix._models.linear.minimum_norm.solver import solve_minimum_norm
from separatrix._models.regression_inputs import check_representable, check_X_y, generator
from separatrix._runtime.background import run_interruptibly


class MinimumNormRegressor(LinearRegressor[MinimumNormModel]):
    """The minimum-norm least-squares solution.

    With independent rows and more columns than rows, that is the interpolant Xᵀ(X Xᵀ)⁻¹y;
    otherwise it is the shortest least-squares solution. The objective is ½‖a‖², so the units of
    the columns matter.

    Parameters
    ----------
    solver : {"direct", "incremental"}, default="direct"
        "direct" factors the matrix. "incremental" takes gradient steps on single rows from
        a = 0, and reaches the same point.
    fit_intercept : bool, default=False
        Whether to fit an intercept, which does not count in the norm.
    tol : float, default=1e-6
        The bound on the relative gap, and on the normal-equation and row-space residuals.
    max_iter : int, default=1000
        The most epochs, each of a step a row and at least 4096 steps. For "direct", the most
        refinements, or runs of 20 conjugate-gradient steps where X is too large to factor.
    random_state : int or RandomState, default=0
        Draws the rows for the incremental solver.
    verbose : bool, default=False
        Whether to show a progress bar on a terminal.
    max_time : float, optional
        Seconds after which to stop improving. The certificate is still computed.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit came to the optimum.
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    n_iter_ : int
        What `max_iter` counts.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from separatrix import MinimumNormRegressor
    >>> model = MinimumNormRegressor().fit([[1, 2]], [5])
    >>> model.coef_.round(6).tolist(), model.certificate_.status
    ([1.0, 2.0], 'optimal')
    """

    _model_class = MinimumNormModel

    def __init__(
        self,
        *,
        solver: str = "direct",
        fit_intercept: bool = False,
        tol: float = 1e-6,
        max_iter: int = 1000,
        random_state: Any = 0,
        verbose: bool | int = False,
        max_time: float | None = None,
    ) -> None:
        self.solver = solver
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose
        self.max_time = max_time

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A sample weight counts as that many copies of the row."""
        self._begin_fit()
        X, y, weights, rows, n = check_X_y(self, X, y, sample_weight, fitting=True)
        rng = generator(self.random_state) if self.solver == "incremental" else None
        with self._solving("Finding the shortest fit") as monitor:
            problem = MinimumNormProblem(X, y, weights, bool(self.fit_intercept))
            arguments = problem, rng, float(self.tol), int(self.max_iter), monitor
            try:
                fit = run_interruptibly(min(X.shape), lambda: solve_minimum_norm(*arguments))
            finally:
                monitor.cancel()  # After Ctrl-C, steps in the background must end too.
        check_representable(fit.certificate.objective, fit.intercept, fit.multipliers)
        self._multipliers = np.bincount(rows, fit.multipliers, n).astype(np.float64)
        self._set_fit(fit)
        warn_if_stopped(self, fit.limit)
        return self
