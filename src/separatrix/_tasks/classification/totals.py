"""The scores of more rows than memory holds, from sums that merge over blocks.

Counts and the log loss are exact. The ROC curve is drawn through finely binned probabilities. An
interval is that of a sample of the groups, narrowed by the root of the sample's share.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import logit

from separatrix._core.types import Floats, Ints
from separatrix._tables.hashing import splitmix64
from separatrix._tasks.classification.evaluation import Groups, Outcome, Scores, area_under_curve, wilson

SAMPLE_ROWS = 20_000
_MOST_NUMBERS = 2**18
# Above the inverse hyperbolic sine of any finite log odds.
_REACH = 7.4


@dataclass(frozen=True)
class Tally(Scores):
    counts: Ints  # the rows of each class
    weights: Floats  # the confusion matrix
    loss: float
    levels: Floats  # [other classes or its own, class, bin]: weight by the class's probability
    weighted: bool
    sample: Outcome  # the rows whose groups have the least hashes
    groups: Groups  # those with the least hashes, however many rows they have
    positive: int | None

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        k, weights = outcome.probabilities.shape[1], outcome.weights
        bins = max(_MOST_NUMBERS // max(k, 4), 1024)
        place = (np.arcsinh(logit(outcome.probabilities)) / _REACH + 1) / 2
        cells = np.clip(place * bins, 0, bins - 1).astype(np.int64) + bins * np.arange(k)
        cells += k * bins * (outcome.codes[:, None] == np.arange(k))
        levels = np.bincount(cells.ravel(), np.repeat(weights, k), 2 * k * bins)
        return cls(
            outcome.class_rows(),
            outcome.confusion(),
            outcome.log_loss() * weights.sum(),
            np.asarray(levels, np.float64).reshape(2, k, bins),
            outcome.is_weighted(),
            _thinned(outcome),
            _some(outcome.by_group()),
            outcome.positive,
        )

    def merged(self, other: "Tally") -> "Tally":
        return Tally(
            self.counts + other.counts,
            self.weights + other.weights,
            self.loss + other.loss,
            self.levels + other.levels,
            self.weighted or other.weighted,
            _thinned(Outcome.joined([self.sample, other.sample])),
            _some(Groups._make(map(np.append, self.groups, other.groups)).summed()),
            self.positive,
        )

    def best(self) -> Scores:
        """Return the rows themselves, if the sample has them all."""
        return self.sample if len(self.sample.codes) == self.counts.sum() else self

    def class_rows(self) -> Ints:
        return self.counts

    def is_weighted(self) -> bool:
        return self.weighted

    def confusion(self) -> Floats:
        return self.weights

    def accuracy(self) -> float:
        return float(self.weights.trace() / self.weights.sum())

    def log_loss(self) -> float:
        return float(self.loss / self.weights.sum())

    def roc_auc(self) -> float:
        present = np.flatnonzero(self.counts)
        if len(present) < 2:
            return np.nan
        return float(np.mean([area_under_curve(*self.levels[::-1, k]) for k in present]))

    def accuracy_interval(self) -> list[float]:
        share = self.groups.weights.sum() / self.weights.sum()
        return wilson(self.accuracy(), self.groups.effective_rows() / share)

    def resampled_interval(self, metric: str) -> list[float] | None:
        ends, own, whole = (
            self.sample.interval(metric),
            self.sample.score(metric),
            self.score(metric),
        )
        if ends is None or own is None or whole is None:
            return None
        top = np.inf if metric == "log_loss" else 1
        share = len(self.sample.codes) / int(self.counts.sum())
        return [float(np.clip(whole + (end - own) * share**0.5, 0, top)) for end in ends]


def _least(keys: Ints, most: int) -> Ints:
    """Return the places of the keys that have the least hashes."""
    return np.sort(np.argsort(splitmix64(keys, 2**32), kind="stable")[:most])


def _some(groups: Groups) -> Groups:
    kept = _least(groups.keys, SAMPLE_ROWS)
    return Groups(groups.keys[kept], groups.weights[kept], groups.hits[kept], groups.norms[kept])


def _thinned(outcome: Outcome) -> Outcome:
    most = min(SAMPLE_ROWS, max(8 * _MOST_NUMBERS // outcome.probabilities.shape[1], 2000))
    if len(outcome.codes) <= most:
        return outcome
    rows = _least(outcome.groups, most)
    arrays: dict[str, Any] = {
        name: x[rows] for name, x in vars(outcome).items() if isinstance(x, np.ndarray)
    }
    return replace(outcome, **arrays)
