"""How good a model's predictions are, as the plain values that `--json` prints."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix._types import Array, Floats, Ints

_Z = 1.959963984540054  # for a 95% interval


@dataclass(frozen=True)
class Outcome:
    """Predictions beside the truth."""

    codes: Ints
    weights: Floats
    predicted: Ints
    probabilities: Floats

    def confusion(self) -> Floats:
        """Return the weight of each true class (row) that went to each class (column)."""
        k = self.probabilities.shape[1]
        cells = np.bincount(self.codes * k + self.predicted, self.weights, k * k)
        return np.asarray(cells, np.float64).reshape(k, k)

    def accuracy(self) -> float:
        return float(np.average(self.codes == self.predicted, weights=self.weights))

    def balanced_accuracy(self) -> float:
        confusion = self.confusion()
        return float(np.nanmean(_share(confusion.diagonal(), confusion.sum(axis=1))))

    def log_loss(self) -> float:
        own = self.probabilities[np.arange(len(self.codes)), self.codes]
        return float(np.average(-np.log(np.maximum(own, 1e-15)), weights=self.weights))


def describe(outcome: Outcome, classes: Array) -> dict[str, Any]:
    confusion, accuracy = outcome.confusion(), outcome.accuracy()
    true, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
    precision, recall = (_share(confusion.diagonal(), total) for total in (predicted, true))
    rows = np.bincount(outcome.codes, minlength=len(classes))
    effective_rows = outcome.weights.sum() ** 2 / (outcome.weights**2).sum()
    return {
        "rows": len(outcome.codes),
        "accuracy": accuracy,
        "accuracy_interval": wilson_interval(accuracy, effective_rows),
        "baseline": float(true.max() / true.sum()),
        "balanced_accuracy": outcome.balanced_accuracy(),
        "log_loss": outcome.log_loss(),
        "classes": [
            {
                "label": label,
                "rows": int(rows[k]),
                "precision": None if np.isnan(precision[k]) else float(precision[k]),
                "recall": None if np.isnan(recall[k]) else float(recall[k]),
            }
            for k, label in enumerate(classes.tolist())
        ],
        "confusion": (
            confusion.astype(int) if (outcome.weights == 1).all() else confusion
        ).tolist(),
    }


def wilson_interval(share: float, n: float) -> list[float]:
    """Return Wilson's 95% interval, which unlike the normal one is sound near 0 and 1."""
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * np.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2) / (1 + _Z**2 / n)
    return [float(max(min(centre - half, share), 0)), float(min(max(centre + half, share), 1))]


def _share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0))
