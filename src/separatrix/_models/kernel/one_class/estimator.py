"""The one-class SVM."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from separatrix._core.types import Floats, Ints
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.kernel.estimator import OneProblemSVM
from separatrix._models.kernel.matrix import KernelMatrix
from separatrix._models.kernel.one_class.model import OneClassModel
from separatrix._models.kernel.one_class.problem import OneClass


class OneClassSVM(OutlierMixin, OneProblemSVM):
    """Outlier detection by a one-class support vector machine, with a certified duality gap.

    It minimises ½‖w‖² + ν b Σ s + Σ s max(0, −f(x)), and calls a row an outlier if f(x) < 0.

    Parameters
    ----------
    nu : float, default=0.5
        ν. At most this share of the training rows are outliers, and at least this share are
        support vectors.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, max_time, n_jobs
        As in `SVC`.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit came to the optimum.
    coef_, dual_coef_, fit_status_, intercept_, n_features_in_, feature_names_in_, n_iter_, \
n_support_, offset_, shape_fit_, support_, support_vectors_
        As in scikit-learn, with the same shapes and signs.

    Examples
    --------
    >>> from separatrix import OneClassSVM
    >>> model = OneClassSVM(gamma=1).fit([[0], [0.44], [0.45], [0.46], [1]])
    >>> model.predict([[0.5], [3]]).tolist()
    [1, -1]
    >>> model.certificate_.status
    'optimal'
    """

    _model_class = OneClassModel
    _sums_to_zero = False

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model, ignoring y. A sample weight counts as that many copies of the row."""
        warn_if_stopped(self, self._fit(X, y, sample_weight))
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return f(x), which is negative for an outlier."""
        return self._apply(OneClassModel.scores, X)[:, 0]

    def score_samples(self, X: Any) -> Floats:
        """Return the decision function without its intercept."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Ints:
        """Return 1 for an inlier and -1 for an outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    @property
    def offset_(self) -> Floats:
        """`score_samples` less `decision_function`."""
        check_is_fitted(self)
        return -self.intercept_

    def _targets(self, y: Any, n: int) -> Floats:
        return np.zeros(n)

    def _problem(self, matrix: KernelMatrix, rows: Ints, y: Floats, weights: Floats) -> OneClass:
        return OneClass(matrix, rows, weights, self.nu)
