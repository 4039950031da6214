"""The kernel support vector classifier."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from separatrix._core.types import Array, Floats
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.kernel.base import BaseSVM
from separatrix._models.kernel.svc.model import SVCModel
from separatrix._models.kernel.svc.training import train


def _has_probabilities(svc: "SVC") -> bool:
    if not svc._wants_probabilities:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SVC(ClassifierMixin, BaseSVM[SVCModel]):
    """Kernel support vector classifier, with a certified duality gap.

    It minimises ½‖w‖² + C Σ s max(0, 1 − y f(x)) for each pair of classes, and predicts by their
    votes. Ties go to the larger summed score, then to the class that appears first in `y`.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss. ``inf`` is the hard margin, which raises `NotSeparableError` if
        no surface separates two classes.
    kernel : {"rbf", "linear", "poly", "sigmoid", "laplacian", "precomputed"} or callable
        A callable takes two collections of rows and returns their kernel matrix.
    degree : int, default=3
        The degree of the polynomial kernel, (γ xᵀz + coef0)^degree.
    gamma : {"scale", "auto"} or float, default="scale"
        γ. "scale" is 1 / (columns × the variance of X), and "auto" is 1 / columns.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Accepted without effect: the solver shrinks when that pays.
    probability : bool, default=False
        Whether to fit `predict_proba`, which takes five more fits. It changes no prediction.
    tol : float, default=1e-3
        The bound on both the largest KKT violation and the relative duality gap.
    cache_size : float, optional
        Megabytes of kernel rows, for all threads together. By default up to 2 GB, and no more
        than a quarter of the free memory.
    class_weight : dict or "balanced", optional
        A factor on C for each class.
    verbose : bool, default=False
        Whether to show a progress bar on a terminal.
    max_iter : int, default=-1
        The most steps for each pair of classes; -1 for no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With more than two classes: a score for each class, or for each pair.
    break_ties : bool, default=False
        Accepted without effect: ties are always broken by the scores.
    random_state : int or RandomState, optional
        Draws the folds on which probabilities are fitted.
    max_time : float, optional
        Seconds after which to stop improving. The certificate is still computed.
    n_jobs : int, optional
        Threads. By default, the cores that this process may use.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit came to the optimum.
    classes_, class_weight_, coef_, dual_coef_, fit_status_, intercept_, n_features_in_, \
feature_names_in_, n_iter_, n_support_, probA_, probB_, shape_fit_, support_, support_vectors_
        As in scikit-learn, with the same shapes and signs.

    Examples
    --------
    >>> from separatrix import SVC
    >>> model = SVC(kernel="linear", C=10).fit([[0], [1], [2], [3]], ["a", "a", "b", "b"])
    >>> model.decision_function([[0], [2]]).round(6).tolist()
    [-3.0, 1.0]
    >>> model.certificate_.status
    'optimal'
    """

    _model_class = SVCModel

    # Set by `train`.
    classes_: Array
    probA_: Floats

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.max_time = max_time
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A sample weight counts as that many copies of the row.

        The folds for probabilities are the exception: they keep each row whole.
        """
        self._begin_fit()
        warn_if_stopped(self, train(self, X, y, sample_weight))
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return scores: of the second class if there are two, else by class or by pair."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self._apply(SVCModel.scores, X)[:, 0]
        by_class = self.decision_function_shape == "ovr"
        return self._apply(SVCModel.scores if by_class else SVCModel.pair_scores, X)

    def predict(self, X: Any) -> Array:
        """Return the class that wins the most pairs."""
        return self._apply(SVCModel.predict, X)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Return class probabilities. The most probable class is always the predicted one."""
        check_is_fitted(self)
        if len(self.probA_) == 0:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._apply(SVCModel.probabilities, X)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    @property
    def _wants_probabilities(self) -> bool:
        return bool(self.probability) and not isinstance(self.probability, str)
