"""The support vector regressor."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import RegressorMixin

from separatrix._core.types import Floats, Ints
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.kernel.arguments import per_sample_C
from separatrix._models.kernel.estimator import OneProblemSVM
from separatrix._models.kernel.matrix import KernelMatrix
from separatrix._models.kernel.svr.model import SVRModel
from separatrix._models.kernel.svr.problem import Regression
from separatrix._models.regression_inputs import check_targets


class SVR(RegressorMixin, OneProblemSVM):
    """Kernel support vector regression, with a certified duality gap.

    It minimises ½‖w‖² + C Σ s max(0, |y − f(x)| − ε). C, ε and the KKT violation are all in the
    units of y, so the defaults suit a standardised target.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss.
    epsilon : float, default=0.1
        ε, the largest error that costs nothing.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, max_time, n_jobs
        As in `SVC`.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit came to the optimum.
    coef_, dual_coef_, fit_status_, intercept_, n_features_in_, feature_names_in_, n_iter_, \
n_support_, shape_fit_, support_, support_vectors_
        As in scikit-learn, with the same shapes and signs.

    Examples
    --------
    >>> from separatrix import SVR
    >>> model = SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    >>> model.predict([[0], [4]]).round(6).tolist()
    [0.5, 6.5]
    >>> model.certificate_.status
    'optimal'
    """

    _model_class = SVRModel
    _sums_to_zero = True

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A sample weight counts as that many copies of the row."""
        warn_if_stopped(self, self._fit(X, y, sample_weight))
        return self

    def predict(self, X: Any) -> Floats:
        """Return the fitted value of each row."""
        return self._apply(SVRModel.scores, X)[:, 0]

    def _targets(self, y: Any, n: int) -> Floats:
        return check_targets(y, n)

    def _problem(self, matrix: KernelMatrix, rows: Ints, y: Floats, weights: Floats) -> Regression:
        return Regression(rows, y, per_sample_C(self.C, weights), self.epsilon)
