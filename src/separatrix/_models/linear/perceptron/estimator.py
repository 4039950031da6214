"""The perceptron with a margin."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from separatrix._core.certificate import StopReason, combine
from separatrix._core.errors import DataError, ParameterError
from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models import inputs
from separatrix._models.class_names import names_of
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.linear.base import SparsifiableClassifier
from separatrix._models.linear.fit import history_from, padded
from separatrix._models.linear.model import NEVER
from separatrix._models.linear.perceptron.incremental import Schedule, train_incrementally
from separatrix._models.linear.perceptron.loss import DEFAULT_GAP, HingeLoss
from separatrix._models.linear.perceptron.model import PerceptronModel
from separatrix._models.linear.perceptron.programme import HingeProgramme
from separatrix._models.linear.perceptron.solver import (
    ClassFit,
    absent_class,
    fit_incremental,
    fit_lp,
)
from separatrix._models.linear.standardised import Standardised
from separatrix._numerics.moments import column_moments, pooled_moments
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import parallel_map, thread_count

# Below this many numbers an epoch is mostly Python, and threads would only contend for it.
_THREADED_FROM = 50_000

# Takes a row of `coef_`, labels ±1, the job's monitor and this class's part of the job.
_ClassSolver = Callable[[int, Floats, Monitor, float], ClassFit]


def _is_incremental(model: "Perceptron") -> bool:
    if model.solver == "lp":
        raise AttributeError("partial_fit is not available when solver='lp'")
    return True


class Perceptron(SparsifiableClassifier[PerceptronModel]):
    """The perceptron with a margin of 1, trained by incremental steps or a linear programme.

    It lowers Σ s max(0, 1 − y f(x)), which can reach zero exactly when a hyperplane separates
    the classes. More than two classes are fitted one against the rest.

    Parameters
    ----------
    penalty : None
        Penalties are refused: `LinearSVC` is this loss with one.
    alpha, l1_ratio : float
        Without effect, as in scikit-learn when there is no penalty.
    fit_intercept : bool, default=True
        Whether to fit an intercept. Without one, columns are scaled but not centred.
    max_iter : int, default=1000
        The most epochs of the incremental solver.
    tol : float, optional
        For the incremental solver, stop once the mean loss has failed to fall by this much for
        `n_iter_no_change` epochs; by default it never gives up. For "lp", the bound on the
        relative duality gap, by default 1e-6.
    shuffle : bool, default=True
        Whether each epoch visits the rows in a new order.
    verbose : bool, default=False
        Whether to show a progress bar on a terminal.
    eta0 : float, default=1.0
        The size of a step, on standardised columns.
    n_jobs : int, optional
        Threads, one a class. By default, the cores that this process may use.
    random_state : int or RandomState, default=0
        Draws the order of the rows, and those held out.
    early_stopping : bool, default=False
        Whether to judge progress by accuracy on held-out rows; `tol` then defaults to 1e-3.
    validation_fraction : float, default=0.1
        The fraction of rows held out for early stopping.
    n_iter_no_change : int, default=5
        The epochs without progress after which `tol` or early stopping ends the fit.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows.
    warm_start : bool, default=False
        Whether the incremental solver starts from the last fit.
    solver : {"incremental", "lp"}, default="incremental"
        "incremental" is ``"optimal"`` at zero loss and otherwise ``"trained"``. "lp" finds the
        least loss, with a duality gap, even where the classes overlap.
    max_time : float, optional
        Seconds after which to stop improving. The certificate is still computed.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit came to the optimum.
    classes_, coef_, intercept_, n_features_in_, feature_names_in_, n_iter_, t_
        As in scikit-learn, with the same shapes and signs.

    Examples
    --------
    >>> from separatrix import Perceptron
    >>> model = Perceptron().fit([[1], [2], [3], [4]], [0, 0, 0, 1])
    >>> model.predict([[3], [4]]).tolist(), model.certificate_.status
    ([0, 1], 'optimal')
    >>> exact = Perceptron(solver="lp").fit([[0], [1], [2]], [0, 1, 0]).certificate_
    >>> exact.status, round(exact.objective, 6)
    ('optimal', 2.0)
    """

    _model_class = PerceptronModel

    # The columns' means and deviations over all rows seen, and those rows' total weight.
    _moments: Floats
    _weight_seen: float

    def __init__(
        self,
        *,
        penalty: None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = None,
        shuffle: bool = True,
        verbose: bool | int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        solver: str = "incremental",
        max_time: float | None = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.solver = solver
        self.max_time = max_time

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit the model; the incremental solver starts from `coef_init` and `intercept_init`."""
        warm = self.__sklearn_is_fitted__()
        self._begin_fit()
        if self.early_stopping and self.solver == "lp":
            raise ParameterError("early_stopping=True needs solver='incremental'.")
        X = inputs.check_features(self, X, fitting=True)
        labels = inputs.check_labels(y, X.shape[0], sample_weight, self.class_weight)
        if warm and self.warm_start and self.solver != "lp":
            coef_init = self.coef_ if coef_init is None else coef_init
            intercept_init = self.intercept_ if intercept_init is None else intercept_init
        self._start(labels.classes, coef_init, intercept_init)
        self._class_weight = labels.class_weight
        warn_if_stopped(self, self._train(X, labels.codes, labels.weights, final=True))
        return self

    @available_if(_is_incremental)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one epoch on these rows. The first call must list all the `classes`.

        Columns are standardised by all the rows seen so far. The certificate is ``"trained"``,
        with the loss on these rows.
        """
        self._check_parameters()
        if self.early_stopping or isinstance(self.class_weight, str):
            name = "early_stopping=True" if self.early_stopping else "class_weight='balanced'"
            raise ParameterError(f"{name} needs all the rows at once. Use fit, not partial_fit.")
        first = not self.__sklearn_is_fitted__()
        known = inputs.check_classes(self, classes)
        X = inputs.check_features(self, X, fitting=first)
        codes = inputs.encode_known(y, X.shape[0], known)
        factors = inputs.class_weights(self.class_weight, known, np.ones(len(known)))
        given = inputs.check_weights(sample_weight, X.shape[0])
        weights = inputs.check_weights(given * factors[codes], X.shape[0])
        if first:
            self._start(known, None, None)
        self._class_weight = factors
        warn_if_stopped(self, self._train(X, codes, weights, final=False))
        return self

    @property
    def _gap_tol(self) -> float:
        return DEFAULT_GAP if self.tol is None else float(self.tol)

    def _start(self, classes: Array, coef: Any, intercept: Any) -> None:
        k, d = 1 if len(classes) == 2 else len(classes), self.n_features_in_
        self.coef_ = _initial("coef_init", coef, (k, d))
        self.intercept_ = _initial("intercept_init", intercept, (k,)) * self.fit_intercept
        self.classes_, self.t_ = classes, 1.0
        self._moments, self._weight_seen = np.zeros((2, d)), 0.0

    def _train(self, X: Matrix, codes: Ints, weights: Floats, final: bool) -> StopReason | None:
        """Fit each class against the rest, and set the attributes."""
        n, rows = len(codes), np.flatnonzero(weights)
        if len(rows) < n:
            X, codes, weights = X[rows], codes[rows], weights[rows]
        k = len(self.intercept_)
        threads = thread_count(self.n_jobs) if X.size >= _THREADED_FROM else 1
        with self._solving("Fitting the perceptron") as monitor:
            self._update_moments(X, weights)
            solve = self._class_solver(X, codes, weights, final)

            def fit_class(c: int) -> ClassFit:
                y = np.where(codes == (1 if k == 1 else c), 1.0, -1.0)
                if final and y.max() < 0:
                    return absent_class(X.shape[1], NEVER)
                with np.errstate(over="ignore", invalid="ignore"):
                    return solve(c, y, monitor, 1 / k)

            fits = parallel_map(fit_class, range(k), threads, monitor.cancel)
        certificate = combine([fit.certificate for fit in fits], monitor.seconds)
        if not np.isfinite(certificate.objective):
            raise DataError("The loss overflows float64. Scale the weights, or eta0, down.")
        self.coef_ = np.array([fit.coef for fit in fits])
        self.intercept_ = np.array([fit.intercept for fit in fits])
        self._multipliers = _multipliers(fits, rows, n) if self.solver == "lp" else None
        losses = padded([history_from(fit.losses) for fit in fits]).sum(axis=0)
        self._history = history_from(losses, first=1)
        self.n_iter_ = max(1, *(fit.certificate.iterations for fit in fits))
        self.t_ += float(len(self._history) * n)
        self.certificate_ = certificate
        return next((fit.limit for fit in fits if fit.limit), None)

    def _update_moments(self, X: Matrix, weights: Floats) -> None:
        """Add these rows to the columns' moments."""
        weight = float(weights.sum())
        seen = self._moments[0], self._moments[1], self._weight_seen
        self._moments = np.array(pooled_moments(*seen, *column_moments(X, weights), weight))
        self._weight_seen += weight

    def _class_solver(self, X: Matrix, codes: Ints, weights: Floats, final: bool) -> _ClassSolver:
        centred = bool(self.fit_intercept)
        loss = HingeLoss(X, weights, centred)
        if self.solver == "lp":
            programme = HingeProgramme(X, codes, weights, centred)

            def exactly(_: int, y: Floats, monitor: Monitor, share: float) -> ClassFit:
                fit = fit_lp(X, y, loss, programme, self._gap_tol, monitor)
                monitor.advance(share)
                return fit

            return exactly

        mean, deviation = self._moments
        Z = Standardised(X, mean * centred, deviation if centred else np.hypot(mean, deviation))
        seed = self.random_state
        if not isinstance(seed, int | np.integer):  # Seeding a RandomState is much of a small fit.
            seed = check_random_state(seed).randint(2**31 - 1)
        schedule, coef = self._schedule(codes, int(seed), final), self._dense_coef
        # A class that had no rows in an earlier fit starts afresh.
        intercept = np.where(self.intercept_ == NEVER, 0.0, self.intercept_)

        def by_steps(c: int, y: Floats, monitor: Monitor, share: float) -> ClassFit:
            # All classes see the same shuffles, so that neither their names nor threads matter.
            rng = np.random.default_rng([seed, int(self.t_)])
            start = coef[c], float(intercept[c])
            trained = train_incrementally(Z, y, weights, start, schedule, rng, monitor, share)
            return fit_incremental(X, y, loss, trained, final)

        return by_steps

    def _schedule(self, codes: Ints, seed: int, final: bool) -> Schedule:
        held_out, tol = None, self.tol if final else None
        if self.early_stopping:
            if len(single_row := np.flatnonzero(np.bincount(codes) == 1)):
                raise DataError(
                    f"Classes {names_of(self.classes_[single_row])[:10]} have one row each, so"
                    " none can be held out. Add rows, or set early_stopping=False."
                )
            with inputs.as_data_error():
                _, rows = train_test_split(
                    np.arange(len(codes)),
                    test_size=self.validation_fraction,
                    stratify=codes,
                    random_state=seed,
                )
            held_out, tol = np.isin(np.arange(len(codes)), rows), 1e-3 if tol is None else tol
        return Schedule(
            eta=float(self.eta0),
            fit_intercept=bool(self.fit_intercept),
            shuffle=bool(self.shuffle),
            epochs=int(self.max_iter) if final else 1,
            tol=tol,
            patience=int(self.n_iter_no_change),
            held_out=held_out,
        )


def _initial(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    if given is None:
        return np.zeros(shape)
    with inputs.as_data_error():
        values = np.array(to_dense_or_csr(given, as_sparse=False), np.float64, ndmin=len(shape))
    if values.shape != shape or not np.isfinite(values).all():
        raise DataError(
            f"{name}, or the last fit under warm_start, has shape {values.shape}. This data needs"
            f" finite numbers of shape {shape}."
        )
    return values


def _multipliers(fits: list[ClassFit], rows: Ints, n: int) -> Matrix:
    """Return the dual variables, with a row for each class and a column for each row of X."""
    found = (np.zeros(len(rows)) if fit.alpha is None else fit.alpha for fit in fits)
    alpha = sparse.vstack([sparse.csr_array(values[None, :]) for values in found], "csr")
    return sparse.csr_array((alpha.data, rows[alpha.indices], alpha.indptr), (len(fits), n))
