"""Probabilities from any classifier's scores s, as softmax(slope × s).

The slope is fitted on rows that the model did not see. With two classes each side of the boundary
has its own, which allows for a rare class. There is no offset, so the most probable class is
always the one that the classifier predicts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import optimize
from scipy.special import softmax
from sklearn.pipeline import Pipeline

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.kernel.svc.estimator import SVC
from separatrix._models.kernel.svc.pairwise import as_square, winners_of
from separatrix._models.kernel.svc.path import scores_along

_HOPELESS = -1e6
_LEAD = 1e-9
# The standard deviation of a weak prior on the slope's logarithm, which keeps the slope finite.
_PRIOR_WIDTH = 1.5


def class_scores(estimator: Any, X: Matrix, n_classes: int) -> Floats:
    """Return a score for each class: 0 for the predicted one, and below 0 for the others."""
    if isinstance(estimator, Pipeline):
        return class_scores(estimator[-1], estimator[:-1].transform(X), n_classes)
    if isinstance(estimator, SVC):
        own = estimator._scores(X, lambda pairs: _worst_margins(pairs, len(estimator.classes_)))
        return _from_the_best(own, estimator.classes_[estimator._class_order], n_classes)
    if hasattr(estimator, "decision_function"):
        own = estimator.decision_function(X)
    else:
        own = estimator.predict_log_proba(X)
    if own.ndim == 1:
        own = np.column_stack([np.zeros(len(own)), own])
    return _from_the_best(own, estimator.classes_, n_classes)


def class_scores_along(
    svc: SVC, Cs: Sequence[float], training: tuple[Any, Any, Any], X: Matrix, n_classes: int
) -> list[Floats]:
    """Return the `class_scores` of X that an SVM would have at each C, once fitted."""
    path, classes = scores_along(svc, Cs, training, X, _worst_margins)
    return [_from_the_best(own, classes, n_classes) for own in path]


def _from_the_best(own: Floats, classes: Ints, n_classes: int) -> Floats:
    # A fold may lack a class.
    scores = np.full((len(own), n_classes), _HOPELESS)
    scores[:, classes] = np.clip(own - own.max(axis=1, keepdims=True), _HOPELESS, -_LEAD)
    scores[np.arange(len(own)), classes[own.argmax(axis=1)]] = 0
    return scores


def _worst_margins(pairs: Floats, k: int) -> Floats:
    """Score a class by its closest pair. Votes are too coarse to say how sure a prediction is."""
    if k == 2:
        return np.column_stack([pairs[:, 0], np.zeros(len(pairs))])
    worst = (as_square(pairs, k) + np.diag(np.full(k, np.inf))).min(axis=2)
    worst[np.arange(len(worst)), winners_of(pairs, k)] = worst.max(axis=1) + _LEAD
    return np.asarray(worst)


@dataclass(frozen=True)
class Calibration:
    slopes: Floats  # by predicted class
    positive: int | None = None  # of two classes
    threshold: float | None = None  # the probability from which to predict the positive class

    @classmethod
    def fit(cls, scores: Floats, codes: Ints, weights: Floats) -> Self:
        k = scores.shape[1]
        if k > 2:
            return cls(np.full(k, _best_slope(scores, codes, weights)))
        sides = [scores.argmax(axis=1) == side for side in range(k)]
        return cls(np.array([_best_slope(scores[s], codes[s], weights[s]) for s in sides]))

    def decide(self, scores: Floats) -> tuple[Ints, Floats]:
        """Return each row's class and probabilities."""
        p = self.probabilities(scores)
        if self.threshold is None or self.positive is None:
            return scores.argmax(axis=1), p
        return np.where(p[:, self.positive] >= self.threshold, self.positive, 1 - self.positive), p

    def probabilities(self, scores: Floats) -> Floats:
        return np.asarray(softmax(self.slopes[scores.argmax(axis=1), None] * scores, axis=1))


def _best_slope(scores: Floats, codes: Ints, weights: Floats) -> float:
    if not weights.any():
        return 1.0
    n, k = scores.shape
    own, weights = scores[np.arange(n), codes], weights / weights.mean()

    def loss(log_slope: float) -> float:
        slope = np.exp(log_slope)
        p = np.exp(slope * own) / np.exp(slope * scores).sum(axis=1)
        # The floor stops one wild score from flattening all the others.
        return float(-weights @ np.log(p + 0.1 / (n * k)) + (log_slope / _PRIOR_WIDTH) ** 2 / 2)

    found = optimize.minimize_scalar(loss, bounds=(-9, 5), options={"xatol": 1e-3})
    return float(np.exp(found.x))
