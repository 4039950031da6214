"""Classification by regression on class indicators."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from separatrix._errors import DataWarning
from separatrix._estimators import parameters as rules
from separatrix._estimators.base import LinearClassifier
from separatrix._estimators.inputs import Labels, check_features, check_labels
from separatrix._runtime.memory import require_memory
from separatrix._runtime.monitor import monitored
from separatrix._solvers.ridge import MOST_STEPS, solve_ridge
from separatrix._types import Floats, Ints

_RULES = {"alpha": rules.NOT_NEGATIVE}
_ADVICE = {
    "max_time": "reached max_time. Raise it to finish",
    "max_iter": f"had not finished after {MOST_STEPS} steps. Raise alpha",
    "rounding": "can get no closer in float64. Centre the columns, or raise alpha",
}


class LeastSquaresClassifier(LinearClassifier):
    """Linear regression on class indicators, which predicts the class of largest score.

    It minimises ½ Σ s ‖A x + b − e(y)‖² + ½ α ‖A‖², where e(y) is 1 for a row's class and 0 for
    the others. A class that lies between two others can be masked, so that it is hardly ever
    predicted; a `DataWarning` says so.

    Parameters
    ----------
    alpha : float, default=0.0
        α, the weight of the penalty. The intercept is never penalised.
    max_time : float, optional
        Seconds after which to stop iterating. The certificate is still computed.
    verbose : bool, default=False
        Whether to show a progress bar on a terminal.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit came to the optimum.
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_features) or (1, n_features)
        A. With two classes, its second row minus its first.
    intercept_ : ndarray of shape (n_classes,) or (1,)
        b, likewise.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from separatrix import LeastSquaresClassifier
    >>> model = LeastSquaresClassifier().fit([[0], [1], [2], [3]], ["a", "a", "b", "b"])
    >>> model.decision_function([[0], [2]]).round(6).tolist()
    [-1.2, 0.4]
    >>> model.certificate_.status
    'optimal'
    """

    def __init__(
        self, *, alpha: float = 0.0, max_time: float | None = None, verbose: bool | int = False
    ) -> None:
        self.alpha = alpha
        self.max_time = max_time
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A sample weight counts as that many copies of the row."""
        self._begin_fit(_RULES)
        X = check_features(self, X, fitting=True)
        labels = check_labels(y, X.shape[0], sample_weight)
        k = len(labels.classes)
        require_memory(
            6 * sum(X.shape) * k,
            f"Least squares on {k} classes, {X.shape[0]} rows and {X.shape[1]} columns",
            "Merge rare classes, or fit fewer rows or columns.",
        )
        targets, share = indicator_targets(labels.codes, k)
        penalties = np.full(X.shape[1], float(self.alpha))
        with monitored("Fitting least squares", bool(self.verbose), self.max_time) as monitor:
            fit = solve_ridge(X, targets, labels.weights, penalties, True, monitor)
        self.classes_, self._history = labels.classes, fit.history
        self.coef_, self.intercept_ = fit.coef, fit.intercept
        self.certificate_ = replace(fit.certificate, objective=share * fit.certificate.objective)
        if fit.limit:
            message = f"LeastSquaresClassifier {_ADVICE[fit.limit]}. {self.certificate_}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        elif k > 2:
            _warn_if_masked(X @ fit.coef.T + fit.intercept, labels)
        return self


def indicator_targets(codes: Ints, k: int) -> tuple[Floats, float]:
    """Return targets for `coef_`, and the factor from their objective to the classifier's.

    Two scores sum to 1, so it is enough to fit their difference.
    """
    if k == 2:
        return 2.0 * codes[:, None] - 1, 0.5
    return (codes[:, None] == np.arange(k)).astype(np.float64), 1.0


def _warn_if_masked(scores: Floats, labels: Labels) -> None:
    """Warn of classes that never win, or seldom do although their scores set them apart."""
    codes, weights, k = labels.codes, labels.weights, len(labels.classes)
    totals = np.bincount(codes, weights, k)
    present, winners = np.flatnonzero(totals), scores.argmax(axis=1)

    def recall(predicted: Ints) -> Floats:
        return np.bincount(codes, weights * (predicted == codes), k)[present] / totals[present]

    masked, seldom = np.bincount(winners, weights, k)[present] == 0, recall(winners) < 0.25
    if seldom.any():
        sums = np.column_stack([np.bincount(codes, weights * score, k) for score in scores.T])
        centres = sums[present] / totals[present, None]
        nearest = (scores @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
        masked |= seldom & (recall(present[nearest]) > 0.75)
    if masked.any():
        warnings.warn(
            f"Classes {labels.classes[present[masked]].tolist()[:10]} are masked: they are seldom"
            " or never predicted, even for their own training rows. Least squares does this to a"
            " class that lies between others, or is rare. Use a quadratic basis (--basis poly:2,"
            " or PolynomialFeatures), LogisticRegression or GenerativeClassifier.",
            DataWarning,
            stacklevel=3,
        )
