"""How good a model's predictions are, as the plain values that `--json` prints."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from separatrix._types import Array, Floats, Ints
from separatrix._workflow.calibration import Calibration
from separatrix._workflow.evidence import rows_of
from separatrix._workflow.examples import Examples

METRICS = ("accuracy", "balanced_accuracy", "f1", "roc_auc", "log_loss")
_Z = 1.959963984540054  # for a 95% interval
_RESAMPLES = 200


class Scores(ABC):
    """How some rows fared. Each of `METRICS` is a method, which gives NaN if it is not defined."""

    positive: int | None

    @abstractmethod
    def class_rows(self) -> Ints: ...

    @abstractmethod
    def is_weighted(self) -> bool: ...

    @abstractmethod
    def confusion(self) -> Floats:
        """Return the weight of each true class (row) that went to each class (column)."""

    @abstractmethod
    def accuracy_interval(self) -> list[float]: ...

    @abstractmethod
    def resampled_interval(self, metric: str) -> list[float] | None: ...

    def score(self, metric: str) -> float | None:
        """Return one of `METRICS`, or None if these rows do not define it."""
        value: float = getattr(self, metric)()
        return None if np.isnan(value) else value

    def interval(self, metric: str) -> list[float] | None:
        """Return a 95% interval."""
        return self.accuracy_interval() if metric == "accuracy" else self.resampled_interval(metric)

    def balanced_accuracy(self) -> float:
        confusion = self.confusion()
        return float(np.nanmean(_share(confusion.diagonal(), confusion.sum(axis=1))))

    def f1(self) -> float:
        """Of the positive class, or else the mean over classes."""
        confusion = self.confusion()
        each = _share(2 * confusion.diagonal(), confusion.sum(axis=0) + confusion.sum(axis=1))
        return float(np.nanmean(each) if self.positive is None else each[self.positive])


class Groups(NamedTuple):
    """How the rows of some groups fared."""

    keys: Ints
    weights: Floats
    hits: Floats  # the weight that was predicted rightly
    norms: Floats  # the root of the rows' squared weights

    def summed(self) -> "Groups":
        """Add up the entries that have one key."""
        keys, group = np.unique(self.keys, return_inverse=True)
        unit = self.norms.max()
        columns = self.weights, self.hits, (self.norms / unit) ** 2
        weights, hits, squares = (np.bincount(group, x).astype(np.float64) for x in columns)
        return Groups(keys, weights, hits, unit * np.sqrt(squares))

    def effective_rows(self) -> float:
        """Rows of one group, or of unequal weight, count for less than independent ones."""
        total = self.weights.sum()
        weights, hits, norms = self.weights / total, self.hits / total, self.norms / total
        if not 0 < (share := self.hits.sum() / total) < 1:
            return float(1 / (weights @ weights))
        errors = hits - share * weights
        return float(min(share * (1 - share) / (errors @ errors + 1e-300), 1 / (norms @ norms)))


@dataclass(frozen=True)
class Outcome(Scores):
    """Predictions beside the truth."""

    codes: Ints
    weights: Floats
    groups: Ints
    predicted: Ints
    probabilities: Floats
    positive: int | None = None
    rows: Ints = field(default_factory=lambda: np.empty(0, int))  # among the table's examples

    @classmethod
    def of(cls, examples: Examples, scores: Floats, calibration: Calibration) -> Self:
        truth = examples.codes, examples.weights, examples.groups
        return cls(*truth, *calibration.decide(scores), calibration.positive, rows_of(examples))

    @classmethod
    def joined(cls, parts: Sequence["Outcome"]) -> Self:
        names = ("codes", "weights", "groups", "predicted", "probabilities", "rows")
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(**arrays, positive=parts[0].positive)

    def class_rows(self) -> Ints:
        return np.bincount(self.codes, minlength=self.probabilities.shape[1])

    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def confusion(self) -> Floats:
        k = self.probabilities.shape[1]
        cells = np.bincount(self.codes * k + self.predicted, self.weights, k * k)
        return np.asarray(cells, np.float64).reshape(k, k)

    def accuracy(self) -> float:
        return float(np.average(self.codes == self.predicted, weights=self.weights))

    def roc_auc(self) -> float:
        """The mean over classes, each against the rest."""
        present = np.flatnonzero(np.bincount(self.codes, self.weights))
        if len(present) < 2:
            return np.nan
        areas = []
        for k in present[len(present) == self.probabilities.shape[1] == 2 :]:
            level = np.unique(self.probabilities[:, k], return_inverse=True)[1]
            own, other = (
                np.bincount(level, self.weights * side)
                for side in (self.codes == k, self.codes != k)
            )
            areas.append(area_under_curve(own, other))
        return float(np.mean(areas))

    def log_loss(self) -> float:
        own = self.probabilities[np.arange(len(self.codes)), self.codes]
        return float(np.average(-np.log(np.maximum(own, 1e-15)), weights=self.weights))

    def accuracy_interval(self) -> list[float]:
        return wilson(self.accuracy(), self.by_group().effective_rows())

    def by_group(self) -> Groups:
        hits = self.weights * (self.codes == self.predicted)
        return Groups(self.groups, self.weights, hits, self.weights).summed()

    def resampled_interval(self, metric: str) -> list[float] | None:
        """Reweight the groups at random."""
        if self.score(metric) is None:
            return None
        group, rng = np.unique(self.groups, return_inverse=True)[1], np.random.default_rng(0)
        draws = (rng.exponential(size=group.max() + 1)[group] for _ in range(_RESAMPLES))
        values = [getattr(replace(self, weights=self.weights * w), metric)() for w in draws]
        return [float(end) for end in np.quantile(values, [0.025, 0.975])]


def area_under_curve(own: Array, other: Array) -> float:
    """Take the weight of a class, and of the others, at each level of its probability in order."""
    return float(own @ (np.cumsum(other) - other / 2) / (own.sum() * other.sum()))


def wilson(share: float, n: float) -> list[float]:
    """Return Wilson's 95% interval for a share of n."""
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * np.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2) / (1 + _Z**2 / n)
    return [float(max(min(centre - half, share), 0)), float(min(max(centre + half, share), 1))]


def describe(outcome: Scores, classes: Array, metric: str = "accuracy") -> dict[str, Any]:
    confusion = outcome.confusion()
    true, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
    precision, recall = (_share(confusion.diagonal(), total) for total in (predicted, true))
    rows = outcome.class_rows()
    return {
        "rows": int(rows.sum()),
        **{name: outcome.score(name) for name in METRICS},
        "accuracy_interval": outcome.accuracy_interval(),
        "metric": metric,
        "metric_interval": outcome.interval(metric),
        "baseline": float(true.max() / true.sum()),
        "classes": [
            {
                "label": label,
                "rows": int(rows[k]),
                "precision": None if np.isnan(precision[k]) else float(precision[k]),
                "recall": None if np.isnan(recall[k]) else float(recall[k]),
            }
            for k, label in enumerate(classes.tolist())
        ],
        "confusion": (confusion if outcome.is_weighted() else confusion.astype(int)).tolist(),
    }


def _share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0))
