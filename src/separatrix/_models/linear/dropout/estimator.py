"""Linear regression under dropout."""

from typing import Any, Self

import numpy as np

from separatrix._core.errors import DataError
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.linear.base import LinearRegressor
from separatrix._models.linear.dropout.model import DropoutModel
from separatrix._models.linear.dropout.solver import DropoutProblem
from separatrix._models.regression_inputs import check_representable, check_X_y, generator

# Under random masks, each further digit of the gap takes ten times the steps.
_DEFAULT_TOL = {"exact": 1e-6, "incremental": 1e-4}


class DropoutRegressor(LinearRegressor[DropoutModel]):
    """Linear regression in which each input is kept at random, with a new mask at each step.

    It minimises the squared loss averaged over all masks, which is ridge regression with the
    penalty (1 − p) / p ‖X_·i‖² on column i, and predicts with the average of the masked models.
    The units of the columns do not matter.

    Parameters
    ----------
    keep : float or array-like of shape (n_features,), default=0.5
        The probability p of keeping an input, above 0. With 1, that input is not penalised.
    solver : {"exact", "incremental"}, default="exact"
        "exact" solves the ridge problem. "incremental" takes decaying steps on rows with real
        masks, and converges to the same answer.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is then the centred columns that are masked.
    tol : float, optional
        The bound on the relative gap: by default 1e-6 for "exact" and 1e-4 for "incremental".
    max_iter : int, default=1000
        The most epochs of the incremental solver, each of a step a row and at least 4096 steps.
    random_state : int or RandomState, default=0
        Draws the rows and masks for the incremental solver.
    verbose : bool, default=False
        Whether to show a progress bar on a terminal.
    max_time : float, optional
        Seconds after which to stop improving. The certificate is still computed.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit came to the optimum.
    coef_ : ndarray of shape (n_features,)
        The weights that predict: those of the masked model, times `keep`.
    intercept_ : float
    n_iter_ : int
        The epochs run, or the steps of the exact solver.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from separatrix import DropoutRegressor
    >>> model = DropoutRegressor(keep=0.75).fit([[0], [1], [2]], [0, 4, 8])
    >>> model.coef_.round(6).tolist(), round(model.intercept_, 6)
    ([3.0], 1.0)
    """

    _model_class = DropoutModel

    def __init__(
        self,
        *,
        keep: Any = 0.5,
        solver: str = "exact",
        fit_intercept: bool = True,
        tol: float | None = None,
        max_iter: int = 1000,
        random_state: Any = 0,
        verbose: bool | int = False,
        max_time: float | None = None,
    ) -> None:
        self.keep = keep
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
        problem = self._problem(X, y, sample_weight, fitting=True)
        with self._solving("Fitting under dropout") as monitor:
            if self.solver == "exact":
                fit = problem.solve_exactly(monitor)
            else:
                rng = generator(self.random_state)
                fit = problem.solve_by_steps(rng, int(self.max_iter), monitor)
        check_representable(fit.coef, fit.intercept)
        self._set_fit(fit)
        warn_if_stopped(self, fit.limit)
        return self

    def _problem(self, X: Any, y: Any, sample_weight: Any, fitting: bool) -> DropoutProblem:
        X, y, weights, _, _ = check_X_y(self, X, y, sample_weight, fitting=fitting)
        keep, d = np.array(self.keep, np.float64), X.shape[1]
        if keep.shape not in ((), (d,)):
            raise DataError(
                f"keep has {len(keep)} values and X has {d} columns. Give one number, or one for"
                " each column."
            )
        tol = float(self.tol or _DEFAULT_TOL[self.solver])
        return DropoutProblem(X, y, weights, np.full(d, keep), bool(self.fit_intercept), tol)
