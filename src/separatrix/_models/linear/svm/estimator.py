"""The linear support vector classifier."""

from typing import Any, Self

import numpy as np

from separatrix._core.certificate import combine
from separatrix._core.errors import ParameterError
from separatrix._models.block_inputs import refuse_settings
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.linear.blocks.newton import fit_svms_in_blocks
from separatrix._models.linear.fit import history_from, padded
from separatrix._models.linear.newton.problem import Settings
from separatrix._models.linear.penalised import BlockTraining, PenalisedClassifier
from separatrix._models.linear.svm.model import LinearSVCModel
from separatrix._models.linear.svm.solver import fit_svms
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.threads import thread_count


class LinearSVC(PenalisedClassifier[LinearSVCModel]):
    """Linear support vector classifier, with an unpenalised intercept and a certified duality gap.

    It minimises ½‖a‖² + C Σ s max(0, 1 − y f(x))², for each class against the rest. With the
    default loss and penalty, X may be a Dask array.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" puts ‖a‖₁ in place of ½‖a‖², and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        Whether the hinge is squared.
    dual : "auto" or bool, default="auto"
        Accepted without effect: the method is chosen by the problem's shape.
    tol : float, default=1e-4
        The bound on the relative duality gap.
    C : float, default=1.0
        The weight of the loss. For a hard margin, see `SVC` and `separate`.
    multi_class : {"ovr"}, default="ovr"
        "crammer_singer" is refused.
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    intercept_scaling : float, default=1
        Accepted without effect: the intercept is never penalised.
    class_weight : dict or "balanced", optional
        A factor on the weight of each class's rows.
    verbose : bool, default=0
        Whether to show a progress bar on a terminal.
    random_state : int or RandomState, optional
        Accepted without effect: the fit is deterministic.
    max_iter : int, default=1000
        The most steps for each class: Newton steps, or rounds of coordinate descent.
    max_time : float, optional
        Seconds after which to stop improving. The certificate is still computed.
    n_jobs : int, optional
        Threads. By default, the cores that this process may use.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit came to the optimum.
    classes_, coef_, feature_names_in_, intercept_, n_features_in_, n_iter_
        As in scikit-learn, with the same shapes and signs.

    Examples
    --------
    >>> from separatrix import LinearSVC
    >>> X, y = [[100], [101], [102], [103]], [0, 0, 1, 1]
    >>> model = LinearSVC(C=10).fit(X, y)
    >>> model.predict(X).tolist(), model.certificate_.status
    ([0, 0, 1, 1], 'optimal')
    """

    _model_class = LinearSVCModel
    _MEMORY_FACTOR = 3

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A sample weight counts as that many copies of the row."""
        self._begin_fit()
        settings = self._settings()
        training, labels = self._training(X, y, sample_weight, settings)
        with self._solving("Fitting the linear SVM") as monitor:
            if isinstance(training, BlockTraining):
                fits = fit_svms_in_blocks(training.data, training.one_vs_rest, settings, monitor)
                multipliers = np.zeros((len(fits), 0))  # One for each row would be too many.
            else:
                data = training.X, training.one_vs_rest, training.s
                fits = fit_svms(*data, self.loss == "squared_hinge", settings, monitor)
                multipliers = np.zeros((len(fits), len(training.kept)))
                multipliers[:, training.kept] = [fit.multipliers for fit in fits]
        gaps = padded([fit.history for fit in fits]).max(axis=0)
        coef = np.concatenate([fit.coef for fit in fits])
        intercept = np.concatenate([fit.intercept for fit in fits])
        self._set_fit(training, labels, coef, intercept, history_from(gaps))
        self._multipliers = to_dense_or_csr(multipliers, as_sparse=True)
        self.n_iter_ = len(gaps) - 1
        self.certificate_ = combine([fit.certificate for fit in fits], monitor.seconds)
        warn_if_stopped(self, next((fit.limit for fit in fits if fit.limit), None))
        return self

    def _check_block_settings(self, settings: Settings) -> None:
        refuse_settings(self, penalty=settings.l1_ratio > 0, loss=self.loss == "hinge")

    def _settings(self) -> Settings:
        if self.multi_class != "ovr":
            raise ParameterError(
                "multi_class='crammer_singer' is not supported. Use 'ovr', or LogisticRegression"
                " for a model that fits all classes at once."
            )
        if (self.penalty, self.loss) == ("l1", "hinge"):
            raise ParameterError(
                "The combination of penalty='l1' and loss='hinge' is not supported."
                " Use loss='squared_hinge'."
            )
        return Settings(
            C=float(self.C),
            l1_ratio=float(self.penalty == "l1"),
            intercept=bool(self.fit_intercept),
            tol=float(self.tol),
            max_iter=int(self.max_iter),
            threads=thread_count(self.n_jobs),
        )
