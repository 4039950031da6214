"""The metrics of a classifier."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import scipy

from separatrix._core.types import Array, Floats, Ints
from separatrix._tasks.evaluation import Evaluation, Metric, Predictions

if TYPE_CHECKING:
    from separatrix._tasks.classification.totals import ClassTotals

METRICS = {
    "accuracy": Metric(
        "Accuracy", "The share of rows that get the right answer.", is_percentage=True
    ),
    "balanced_accuracy": Metric(
        "Balanced accuracy",
        "Accuracy when every class counts the same, however rare.",
        is_percentage=True,
    ),
    "f1": Metric("F1", "Near 1 when a class has few misses and few false alarms."),
    "roc_auc": Metric(
        "ROC AUC", "How well the rows are ranked: 0.5 is guessing, and 1 is perfect."
    ),
    "log_loss": Metric(
        "Log loss",
        "The error in the probabilities. Lower is better, and 0 is perfect.",
        is_loss=True,
        bounds=(0.0, np.inf),
    ),
}
_Z = 1.959963984540054  # for a 95% interval
# Metrics that count mistakes move in noisy steps. A little log loss steadies them, and breaks ties.
_SMOOTHING = 0.05


class ClassEvaluation(Evaluation):
    """The metrics that follow from the confusion matrix."""

    METRICS = METRICS
    positive: int | None

    @abstractmethod
    def class_counts(self) -> Ints: ...

    @abstractmethod
    def is_weighted(self) -> bool: ...

    @abstractmethod
    def confusion(self) -> Floats:
        """Return the weight of each true class (row) that went to each class (column)."""

    @abstractmethod
    def mistakes_at(self, thresholds: Floats) -> Floats:
        """Return the weight of the false positives and false negatives, by threshold."""

    @abstractmethod
    def accuracy_interval(self) -> list[float]: ...

    def balanced_accuracy(self) -> float:
        confusion = self.confusion()
        return float(np.nanmean(_share(confusion.diagonal(), confusion.sum(axis=1))))

    def f1(self) -> float:
        """Of the positive class, or else the mean over classes."""
        confusion = self.confusion()
        each = _share(2 * confusion.diagonal(), confusion.sum(axis=0) + confusion.sum(axis=1))
        return float(np.nanmean(each) if self.positive is None else each[self.positive])


class Groups(NamedTuple):
    """The weight of each group, and how much of it was predicted rightly."""

    keys: Ints
    weights: Floats
    hits: Floats
    norms: Floats  # the root of the rows' squared weights

    def summed(self) -> "Groups":
        """Add up the entries that have one key."""
        keys, group = np.unique(self.keys, return_inverse=True)
        unit = self.norms.max()
        columns = self.weights, self.hits, (self.norms / unit) ** 2
        weights, hits, squares = (np.bincount(group, x).astype(np.float64) for x in columns)
        return Groups(keys, weights, hits, unit * np.sqrt(squares))

    def effective_sample_size(self) -> float:
        """Rows of one group, or of unequal weight, count for less than independent ones."""
        total = self.weights.sum()
        weights, hits, norms = self.weights / total, self.hits / total, self.norms / total
        groups, rows = 1 / (weights @ weights), 1 / (norms @ norms)
        if not 0 < (share := self.hits.sum() / total) < 1:
            return float(groups)
        errors = hits - share * weights
        found = min(share * (1 - share) / (errors @ errors + 1e-300), rows)
        # Few groups show their spread poorly, which Student's t allows for. At worst, a group
        # counts as one row.
        factor = (
            (scipy.special.stdtrit(rows - 1, 0.975) / scipy.special.stdtrit(groups - 1, 0.975)) ** 2
            if groups > 2
            else 0
        )
        return float(max(factor * found, min(found, groups)))


@dataclass(frozen=True)
class ClassPredictions(Predictions, ClassEvaluation):
    """`y` and `predicted` are indices into the classes."""

    probabilities: Floats
    positive: int | None = None

    def class_counts(self) -> Ints:
        return np.bincount(self.y, minlength=self.probabilities.shape[1])

    def confusion(self) -> Floats:
        k = self.probabilities.shape[1]
        cells = np.bincount(self.y * k + self.predicted, self.weights, k * k)
        return np.asarray(cells, np.float64).reshape(k, k)

    def mistakes_at(self, thresholds: Floats) -> Floats:
        p, is_positive = self.probabilities[:, self.positive], self.y == self.positive
        flags = (p >= threshold for threshold in thresholds)
        return np.array(
            [np.bincount(is_positive, self.weights * (f != is_positive), 2) for f in flags]
        )

    def accuracy(self) -> float:
        return float(np.average(self.y == self.predicted, weights=self.weights))

    def roc_auc(self) -> float:
        """The mean over classes, each against the rest."""
        present = np.flatnonzero(np.bincount(self.y, self.weights))
        if len(present) < 2:
            return np.nan
        areas = []
        for k in [1] if self.probabilities.shape[1] == 2 else present:  # Two classes share a curve.
            level = np.unique(self.probabilities[:, k], return_inverse=True)[1]
            positives, negatives = (
                np.bincount(level, self.weights * side) for side in (self.y == k, self.y != k)
            )
            areas.append(area_under_curve(positives, negatives))
        return float(np.mean(areas))

    def log_loss(self) -> float:
        p_true = self.probabilities[np.arange(len(self.y)), self.y]
        return float(np.average(-np.log(np.maximum(p_true, 1e-15)), weights=self.weights))

    def accuracy_interval(self) -> list[float]:
        return wilson(self.accuracy(), self.by_group().effective_sample_size())

    def by_group(self) -> Groups:
        hits = self.weights * (self.y == self.predicted)
        return Groups(self.groups, self.weights, hits, self.weights).summed()

    def interval(self, metric: str) -> list[float] | None:
        return self.accuracy_interval() if metric == "accuracy" else super().interval(metric)

    def _pseudo_observations(self, metric: str, group: Ints) -> list[Self]:
        """Add one success and one failure to each class, each with the class's mean group weight.

        Without them, a class that met no mistake would seem certain never to meet one.
        """
        if metric == "log_loss":  # A failure could be infinitely bad.
            return []
        k, present = self.probabilities.shape[1], np.unique(self.y)
        counts = np.bincount(np.unique(group * k + self.y) % k)[present]
        weights = np.tile(np.bincount(self.y, self.weights)[present] / counts, 2)
        wrong = np.roll(present, 1) if len(present) > 1 else (present + 1) % k
        y, predicted = np.tile(present, 2), np.append(present, wrong)
        return [type(self)(y, weights, y, predicted, np.eye(k)[predicted])]

    def selection_score(self, metric: str) -> float:
        score = self.score(metric)
        if metric == "log_loss" or score is None:
            return -self.log_loss()
        return (-score if METRICS[metric].is_loss else score) - _SMOOTHING * self.log_loss()

    def is_at_chance(self) -> bool:
        chance = 1 / len(np.unique(self.y))
        return self.balanced_accuracy() < chance + 0.15 * (1 - chance)

    def totals(self) -> "ClassTotals":
        from separatrix._tasks.classification.totals import ClassTotals  # It imports this module.

        return ClassTotals.of(self)


def area_under_curve(positives: Array, negatives: Array) -> float:
    """Take the weight of a class, and of the others, at each level of its probability in order."""
    beaten = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    return min(float(np.average(beaten, weights=positives)), 1.0)


def wilson(share: float, n: float) -> list[float]:
    """Return Wilson's 95% interval for a fraction of n."""
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * np.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2) / (1 + _Z**2 / n)
    return [float(max(min(centre - half, share), 0)), float(min(max(centre + half, share), 1))]


def describe(
    evaluation: ClassEvaluation, classes: Array, metric: str = "accuracy"
) -> dict[str, Any]:
    confusion = evaluation.confusion()
    true, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
    precision, recall = (_share(confusion.diagonal(), total) for total in (predicted, true))
    rows = evaluation.class_counts()
    return {
        "rows": int(rows.sum()),
        **{name: evaluation.score(name) for name in METRICS},
        "accuracy_interval": evaluation.accuracy_interval(),
        "metric": metric,
        "metric_interval": evaluation.interval(metric),
        "baseline": float(true.max() / true.sum()),
        "by_class": [
            {
                "label": label,
                "rows": int(rows[k]),
                "precision": None if np.isnan(precision[k]) else float(precision[k]),
                "recall": None if np.isnan(recall[k]) else float(recall[k]),
            }
            for k, label in enumerate(classes.tolist())
        ],
        "confusion": (confusion if evaluation.is_weighted() else confusion.astype(int)).tolist(),
    }


def _share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0))
