"""The lasso and the elastic net."""

from typing import Any, Self

import numpy as np

from separatrix._core.types import Floats, Matrix
from separatrix._models.base import M
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.inputs import as_scikit_learn_sparse
from separatrix._models.linear.base import MultiOutputRegressor
from separatrix._models.linear.elastic_net.duality import Penalty
from separatrix._models.linear.elastic_net.model import ElasticNetModel, LassoModel
from separatrix._models.linear.elastic_net.solver import solve_elastic_net
from separatrix._models.linear.model import MultiOutputLinearModel
from separatrix._models.linear.squared_loss import SquaredLoss
from separatrix._models.regression_inputs import check_X_y
from separatrix._runtime.threads import thread_count


class L1Regressor(MultiOutputRegressor[M]):
    fit_intercept: bool
    max_iter: int
    tol: float
    positive: bool
    n_jobs: int | None

    @property
    def _penalty(self) -> Penalty:
        raise NotImplementedError

    @property
    def dual_gap_(self) -> float:
        """A bound on objective − optimum, summed over the targets."""
        return (self.certificate_.gap or 0.0) * self.certificate_.objective


class ElasticNet(L1Regressor[MultiOutputLinearModel]):
    """Linear regression with L1 and L2 penalties, which sets some coefficients to zero.

    It minimises Σ s (y − aᵀx − b)² / (2 Σ s) + α r ‖a‖₁ + ½ α (1 − r) ‖a‖² for each column of y.

    Parameters
    ----------
    alpha : float, default=1.0
        α, the weight of the penalty. The intercept is never penalised.
    l1_ratio : float, default=0.5
        r, from 0 for ridge regression to 1 for the lasso.
    fit_intercept : bool, default=True
        Whether to fit b.
    max_iter : int, default=1000
        The most sweeps of coordinate descent for a target.
    tol : float, default=1e-4
        The bound on the relative duality gap.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients.
    positive : bool, default=False
        Whether to allow no coefficient below zero.
    precompute, copy_X, random_state, selection
        Accepted as in scikit-learn, and without effect.
    max_time : float, optional
        Seconds after which to stop iterating. The certificate is still computed.
    verbose : bool, default=False
        Whether to show a progress bar on a terminal.
    n_jobs : int, optional
        The number of threads. By default, all the usable cores.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit came to the optimum.
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    n_iter_ : int
        The sweeps that the slowest target took.
    dual_gap_, sparse_coef_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from separatrix import ElasticNet
    >>> model = ElasticNet(alpha=2).fit([[-1], [1]], [0, 6])
    >>> model.coef_.round(6).tolist(), round(model.intercept_, 6)
    ([1.0], 3.0)
    """

    _model_class: type[MultiOutputLinearModel] = ElasticNetModel

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        max_time: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.max_time = max_time
        self.verbose = verbose
        self.n_jobs = n_jobs

    @property
    def _penalty(self) -> Penalty:
        alpha, ratio = float(self.alpha), float(self.l1_ratio)
        return Penalty(alpha * ratio, alpha * (1 - ratio), bool(self.positive))

    @property
    def sparse_coef_(self) -> Matrix:
        """`coef_` as a sparse matrix, with a row for each target."""
        return as_scikit_learn_sparse(np.atleast_2d(self.coef_))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model. A sample weight counts as that many copies of the row.

        The input is checked whatever `check_input` is.
        """
        self._begin_fit()
        data = check_X_y(self, X, y, sample_weight, fitting=True, multi_output=True)
        with self._solving(f"Fitting {type(self).__name__}") as monitor:
            loss = SquaredLoss(data, bool(self.fit_intercept), thread_count(self.n_jobs), monitor)
            penalties, start = [self._penalty] * len(loss.Y), self._start(len(loss.Y))
            fit = solve_elastic_net(loss, penalties, float(self.tol), int(self.max_iter), start)
        self._set_targets_fit(fit, data.y)
        warn_if_stopped(self, fit.limit)
        return self

    def _start(self, targets: int) -> Floats | None:
        """Return the last coefficients, if they are wanted and suit the data."""
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        coef = np.atleast_2d(np.asarray(self.coef_, np.float64))
        suits = coef.shape == (targets, self.n_features_in_) and np.isfinite(coef).all()
        return coef if suits else None


class Lasso(ElasticNet):
    """Linear regression with an L1 penalty, which sets some coefficients to zero.

    It minimises Σ s (y − aᵀx − b)² / (2 Σ s) + α ‖a‖₁ for each column of y. It is `ElasticNet` with
    ``l1_ratio=1``.

    Parameters
    ----------
    alpha : float, default=1.0
        α, the weight of the penalty. The intercept is never penalised.
    fit_intercept, max_iter, tol, warm_start, positive, max_time, verbose, n_jobs
        As in `ElasticNet`.
    precompute, copy_X, random_state, selection
        Accepted as in scikit-learn, and without effect.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit came to the optimum.
    coef_, intercept_, n_iter_, dual_gap_, sparse_coef_, n_features_in_, feature_names_in_
        As in `ElasticNet`.

    Examples
    --------
    >>> from separatrix import Lasso
    >>> model = Lasso(alpha=1).fit([[-1, 0.1], [1, -0.1]], [0, 6])
    >>> model.coef_.round(6).tolist(), model.certificate_.status
    ([2.0, 0.0], 'optimal')
    """

    _model_class = LassoModel

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        max_time: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            max_time=max_time,
            verbose=verbose,
            n_jobs=n_jobs,
        )
