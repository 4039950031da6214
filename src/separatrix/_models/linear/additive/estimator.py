"""Generalised additive models for classes and for numbers."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax

from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints
from separatrix._models.base import M
from separatrix._models.block_inputs import blockwise
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.inputs import (
    Labels,
    check_features,
    check_labels,
    check_weights,
    encode_known,
)
from separatrix._models.linear.additive.model import (
    AdditiveClassifierModel,
    AdditiveRegressorModel,
    curve_slices,
)
from separatrix._models.linear.additive.solver import Sample, fit_additive
from separatrix._models.linear.base import LinearClassifier, LinearEstimator, LinearRegressor
from separatrix._models.linear.model import NEVER
from separatrix._models.linear.newton.problem import Settings
from separatrix._models.linear.penalised import FittedClasses, TrainingData
from separatrix._models.regression_inputs import check_X_y
from separatrix._runtime.threads import thread_count

_PARAMETERS = """Parameters
    ----------
    alpha : float, default=1.0
        The weight of the penalty. A larger one gives flatter curves.
    max_knots : int, default=65
        The most knots of a curve. With very many rows, columns or classes there are fewer.
    tol : float, default=1e-4
        The bound on the relative duality gap.
    max_iter : int, default=100
        The most Newton steps, of the pilot fit and of the final one.
    warm_start : bool, default=False
        Whether to start from the last fit, if that had as many knots, columns and classes.
    n_jobs : int, optional
        Threads. By default, the cores that this process may use.
    max_time : float, optional
        Seconds after which to stop improving. The certificate is still computed.
    verbose : bool, default=False
        Whether to show a progress bar on a terminal.

    Attributes
    ----------
    knots_, knot_columns_ : ndarray of shape (n_knots,)
        The knots of all the curves, in order, and the column of X that each belongs to.
    heights_ : ndarray of shape (n_scores, n_knots)
        The curves at their knots. Each has a mean of 0 on the training rows.
    slopes_ : ndarray of shape (n_scores, n_features)
        The coefficients of the columns that have no curve, and 0 for the others.
    intercept_ : ndarray of shape (n_scores,)
        There is one score, or with three or more classes one for each.
    certificate_ : Certificate
        How close the final fit came to its optimum, given the smoothness chosen for each curve.
    feature_names_in_, n_features_in_, n_iter_
        As in scikit-learn."""


class AdditiveEstimator(LinearEstimator[M]):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{parameters}", _PARAMETERS)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        max_knots: int = 65,
        tol: float = 1e-4,
        max_iter: int = 100,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.max_knots = max_knots
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.verbose = verbose

    def _settings(self) -> Settings:
        limits = float(self.tol), int(self.max_iter), thread_count(self.n_jobs)
        return Settings(1 / float(self.alpha), 0.0, True, *limits)

    def _known_sample(self, X: Any, y: Any, sample_weight: Any) -> tuple[Sample, Ints]:
        """Return a fitted model's training rows, and the scores that were fitted to them."""
        raise NotImplementedError

    def _fit(self, sample: Sample, scores: FittedClasses) -> Self:
        d = sample.X.shape[1]
        starts = getattr(self, "_starts", None) if self.warm_start else None
        with self._solving("Fitting the additive model") as monitor:
            basis, self._scales, fit, means, self._starts = fit_additive(
                sample, int(self.max_knots), self._settings(), starts, monitor
            )
        heights, intercept = basis.heights(fit.coef[:, d:]), fit.intercept
        for curve in curve_slices(basis.knot_columns):
            mean = fit.coef[:, d:][:, curve] @ means[d:][curve]
            heights[:, curve] -= mean[:, None]
            intercept = intercept + mean
        self.knot_columns_, self.knots_ = basis.knot_columns, basis.knots
        self.heights_, self.slopes_ = scores.scatter(heights), scores.scatter(fit.coef[:, :d])
        self.intercept_, self._positions = scores.scatter(intercept, NEVER), basis.positions
        self._history, self.n_iter_ = fit.history, fit.certificate.iterations
        self.certificate_ = replace(fit.certificate, seconds=monitor.seconds)
        warn_if_stopped(self, fit.limit)
        return self


class AdditiveClassifier(
    AdditiveEstimator[AdditiveClassifierModel], LinearClassifier[AdditiveClassifierModel]
):
    """Logistic regression with a piecewise-linear curve for each column, and a duality gap.

    The log odds are a sum of curves, whose smoothness is chosen from the data. A column with a
    curve may have any unit. A column with two values stays linear, as do the columns of a wide
    sparse block, and these are penalised in their own units.

    {parameters}

    Examples
    --------
    >>> from separatrix import AdditiveClassifier
    >>> X, y = [[x] for x in range(90)], ["low"] * 30 + ["high"] * 30 + ["low"] * 30
    >>> model = AdditiveClassifier().fit(X, y)
    >>> model.predict([[10], [45], [80]]).tolist(), model.certificate_.status
    (['low', 'high', 'low'], 'optimal')
    """

    _model_class = AdditiveClassifierModel

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A sample weight counts as that many copies of the row."""
        self._begin_fit()
        X = check_features(self, X, fitting=True)
        labels = check_labels(y, X.shape[0], sample_weight)
        self.classes_, rows = labels.classes, TrainingData.of(X, labels)
        return self._fit(Sample(rows.X, rows.y, rows.s, len(rows.fitted_rows)), rows)

    @blockwise
    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class."""
        f = self.decision_function(X)
        return np.asarray(softmax(f, axis=1) if f.ndim > 1 else expit(np.c_[-f, f]))

    def _known_sample(self, X: Any, y: Any, sample_weight: Any) -> tuple[Sample, Ints]:
        X = check_features(self, X, fitting=False)
        n, classes = X.shape[0], self.classes_
        codes, s = encode_known(y, n, classes), check_weights(sample_weight, n)
        rows = TrainingData.of(X, Labels(classes, codes, s, np.ones(len(classes))))
        if not np.ptp(rows.y):
            raise DataError("These rows hold only one class, so they are not the training data.")
        present = np.unique(codes[rows.kept]) if len(classes) > 2 else rows.fitted_rows
        y = np.unique(rows.y, return_inverse=True)[1]
        return Sample(rows.X, y, rows.s, len(present)), present


class AdditiveRegressor(
    AdditiveEstimator[AdditiveRegressorModel], LinearRegressor[AdditiveRegressorModel]
):
    """Least squares with a piecewise-linear curve for each column, and a duality gap.

    The prediction is a sum of curves, whose smoothness is chosen from the data. A column with a
    curve may have any unit, and so may y. A column with two values stays linear, as do the columns
    of a wide sparse block, and these are penalised in their own units.

    {parameters}

    Examples
    --------
    >>> from separatrix import AdditiveRegressor
    >>> X, y = [[x] for x in range(-50, 51)], [abs(x) for x in range(-50, 51)]
    >>> AdditiveRegressor().fit(X, y).predict([[-30], [20]]).round().tolist()
    [30.0, 20.0]
    """

    _model_class = AdditiveRegressorModel

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A sample weight counts as that many copies of the row."""
        self._begin_fit()
        data = check_X_y(self, X, y, sample_weight, fitting=True)
        return self._fit(Sample(data.X, data.y, data.weights), FittedClasses(np.arange(1), 2))

    def _known_sample(self, X: Any, y: Any, sample_weight: Any) -> tuple[Sample, Ints]:
        data = check_X_y(self, X, y, sample_weight, fitting=False)
        return Sample(data.X, data.y, data.weights), np.arange(1)
