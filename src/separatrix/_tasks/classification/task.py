"""What the user wants of a model's answers: the score to raise, and where to draw the line."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np

from separatrix._core.errors import DataError, ParameterError
from separatrix._core.types import Array, Floats, Ints
from separatrix._tables.cells import TRUTH, key_of
from separatrix._tasks.classification.labels import find_class
from separatrix._tables.table import listing, quoted
from separatrix._tasks.classification.calibration import Calibration
from separatrix._tasks.classification.evaluation import METRICS, Outcome
from separatrix._training.schema import Examples

# Scores that count mistakes move in noisy steps. A little log loss steadies them, and breaks ties.
_SMOOTHING = 0.05


@dataclass(frozen=True)
class Goal:
    classes: Array
    metric: str
    balanced: bool
    positive: int | None  # with two classes
    threshold: float | None

    @classmethod
    def checked(
        cls,
        classes: Array,
        codes: Ints,
        metric: str,
        class_weight: str | None,
        positive: object,
        threshold: float | None,
    ) -> Self:
        name = check_choices(metric, class_weight)
        check_threshold(threshold, len(classes))
        balanced = class_weight == "balanced" or (name == "balanced_accuracy" and threshold is None)
        threshold = None if threshold is None else float(threshold)
        return cls(classes, name, balanced, _positive(classes, codes, positive), threshold)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def fitting_weights(self, examples: Examples) -> Floats:
        return fitting_weights(examples, self.balanced)

    def calibrate(self, scores: Floats, examples: Examples) -> Calibration:
        """Learn from scores of unseen rows how to turn scores into answers."""
        found = Calibration.fit(scores, examples.codes, self.fitting_weights(examples))
        found = replace(found, positive=self.positive, threshold=self.threshold)
        if self.metric == "f1" and self.positive is not None and self.threshold is None:
            p = found.probabilities(scores)[:, self.positive]
            wanted = examples.weights * (examples.codes == self.positive)
            return replace(found, threshold=_best_f1_threshold(p, wanted, examples.weights))
        return found

    def uncalibrated(self) -> Calibration:
        return Calibration(np.ones(self.n_classes), self.positive, self.threshold)

    def judge(self, outcome: Outcome) -> tuple[float, float | None]:
        """Return what the search should maximise, and the score to show."""
        score = outcome.score(self.metric)
        if self.metric == "log_loss" or score is None:
            return -outcome.log_loss(), score
        return score - _SMOOTHING * outcome.log_loss(), score


def fitting_weights(examples: Examples, balanced: bool) -> Floats:
    if not balanced:
        return examples.weights
    totals = np.bincount(examples.codes, examples.weights).astype(np.float64)
    return np.asarray(examples.weights * class_factors(totals, balanced)[examples.codes])


def class_factors(totals: Floats, balanced: bool) -> Floats:
    """Return the factor of each class's weights in a fit, given their sums."""
    mean = totals[totals > 0].mean()
    return np.asarray(mean / np.where(balanced & (totals > 0), totals, mean))


def check_choices(metric: str, class_weight: str | None) -> str:
    """Return the metric's name as a key of the report."""
    name = str(metric).replace("-", "_")
    if name not in METRICS:
        names = ", ".join(METRICS).replace("_", "-")
        raise ParameterError(f"--metric must be one of {names}; not {metric!r}.")
    if class_weight not in (None, "balanced"):
        raise ParameterError(f"--class-weight takes only 'balanced', not {class_weight!r}.")
    return name


def check_threshold(threshold: float | None, n_classes: int) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise ParameterError(f"--threshold is a probability, from 0 to 1, and not {threshold!r}.")
    if threshold is not None and n_classes != 2:
        raise ParameterError(f"--threshold needs two classes, and there are {n_classes}.")


def _positive(classes: Array, codes: Ints, label: object) -> int | None:
    """By default yes or 1, and otherwise the rarer class."""
    if len(classes) != 2:
        if label is not None:
            raise ParameterError(f"--positive needs two classes, and there are {len(classes)}.")
        return None
    if label is None:
        keys = [key_of(str(name)) for name in classes.tolist()]
        says_yes = [key == "1" or TRUTH.get(key) == 1 for key in keys]
        if sum(says_yes) == 1 and "2" not in keys:
            return says_yes.index(True)
        return int(codes.mean() <= 0.5)
    place = find_class(str(label), classes)
    if place < 0:
        raise DataError(f"--positive {quoted(label)} is not a class: {listing(classes.tolist())}.")
    return place


def _best_f1_threshold(p: Floats, wanted: Floats, weights: Floats) -> float:
    levels, level = np.unique(-p, return_inverse=True)
    found, called = (np.cumsum(np.bincount(level, w)) for w in (wanted, weights))
    best = int(np.argmax(found / (called + wanted.sum())))
    return float(-levels[best : best + 2].mean())
