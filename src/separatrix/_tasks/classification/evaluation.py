"""How good a model's predictions are, as the plain values that `--json` prints."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from separatrix._core.types import Array, Floats, Ints
from separatrix._tasks.classification.calibration import Calibration
from separatrix._training.schema import Examples

METRICS = ("accuracy", "balanced_accuracy", "f1", "roc_auc", "log_loss")
_Z = 1.959963984540054  # for a 95% interval
_RESAMPLES = 200
# Resampling fewer groups cannot show how much they differ.
_FEWEST_GROUPS = 10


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
        groups, rows = 1 / (weights @ weights), 1 / (norms @ norms)
        if not 0 < (share := self.hits.sum() / total) < 1:
            return float(groups)
        errors = hits - share * weights
        found = min(share * (1 - share) / (errors @ errors + 1e-300), rows)
        # Few groups show their spread poorly, which Student's t allows for. At worst, a group
        # counts as one row.
        trust = (stdtrit(rows - 1, 0.975) / stdtrit(groups - 1, 0.975)) ** 2 if groups > 2 else 0
        return float(max(trust * found, min(found, groups)))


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
        rows = np.arange(len(examples)) if examples.rows is None else examples.rows
        return cls(*truth, *calibration.decide(scores), calibration.positive, rows)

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
        for k in [1] if self.probabilities.shape[1] == 2 else present:  # Two classes share a curve.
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
        keys, group = np.unique(self.groups, return_inverse=True)
        if (score := self.score(metric)) is None or len(keys) < _FEWEST_GROUPS:
            return None
        # Log loss has no worst case to imagine.
        pool = self if metric == "log_loss" else Outcome.joined([self, self._imagined(group)])
        rng, extra, values = np.random.default_rng(0), len(pool.codes) - len(self.codes), []
        for _ in range(_RESAMPLES):
            # The imagined rows have the weight of two groups between them, as in Jeffreys' prior
            # on each of two recalls.
            prior = rng.gamma(2 / max(extra, 1), size=extra)
            factors = np.append(rng.exponential(size=len(keys))[group], prior)
            values.append(getattr(replace(pool, weights=pool.weights * factors), metric)())
        low, high = np.quantile(values, [0.025, 0.975])
        return [float(min(low, score)), float(max(high, score))]

    def _imagined(self, group: Ints) -> "Outcome":
        """Return a right and a wrong row of each class, each as heavy as its mean group.

        Without them, a class that met no mistake would seem certain never to meet one.
        """
        k, present = self.probabilities.shape[1], np.unique(self.codes)
        counts = np.bincount(np.unique(group * k + self.codes) % k)[present]
        weights = np.tile(np.bincount(self.codes, self.weights)[present] / counts, 2)
        wrong = np.roll(present, 1) if len(present) > 1 else (present + 1) % k
        codes, predicted = np.tile(present, 2), np.append(present, wrong)
        return Outcome(codes, weights, codes, predicted, np.eye(k)[predicted])


def area_under_curve(own: Array, other: Array) -> float:
    """Take the weight of a class, and of the others, at each level of its probability in order."""
    beaten = (np.cumsum(other) - other / 2) / other.sum()
    return min(float(np.average(beaten, weights=own)), 1.0)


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
        "by_class": [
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
