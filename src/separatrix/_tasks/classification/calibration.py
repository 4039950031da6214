"""Probabilities from any classifier's scores s, as softmax(slope × s).

The slope is fitted on rows that the model did not see. With two classes each side of the boundary
has its own, which allows for a rare class. There is no offset, so the most probable class is
always the one that the classifier predicts.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import optimize
from scipy.special import softmax

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.fitted import LOWEST_SCORE
from separatrix._models.pipeline.model import last_step

# The standard deviation of a weak prior on the slope's logarithm, which keeps the slope finite.
_PRIOR_WIDTH = 1.5


def class_scores(model: Any, X: Matrix, n_classes: int) -> Floats:
    return with_all_classes(model.class_scores(X), last_step(model).classes, n_classes)


def with_all_classes(own: Floats, classes: Ints, n_classes: int) -> Floats:
    """A fold may lack a class."""
    scores = np.full((len(own), n_classes), LOWEST_SCORE)
    scores[:, classes] = own
    return scores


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
