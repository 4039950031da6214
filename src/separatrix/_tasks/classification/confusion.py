"""The confusion matrix, cut down to fit the report page."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

_MOST_CLASSES, _MOST_PAIRS = 30, 8


class Pair(NamedTuple):
    true: Any
    predicted: Any
    amount: float
    share: float  # of the true class


class Confusion(NamedTuple):
    labels: list[Any]
    # A row for each label. If some classes are left out, a last cell adds them up.
    amounts: list[list[float]]
    shares: list[list[float]]
    commonest: list[Pair]
    largest: Any  # the class that the baseline answers


def confusion_of(scored: Mapping[str, Any]) -> Confusion:
    """Of very many classes, keep those with the most mistakes."""
    labels = [entry["label"] for entry in scored["by_class"]]
    matrix = np.array(scored["confusion"], np.float64)
    totals, wrong = matrix.sum(axis=1), matrix - np.diag(matrix.diagonal())
    ranked = np.argsort(-wrong, axis=None, kind="stable")[:_MOST_PAIRS]
    commonest = [
        Pair(labels[i], labels[j], wrong[i, j], wrong[i, j] / totals[i])
        for i, j in zip(*np.unravel_index(ranked, wrong.shape), strict=True)
        if wrong[i, j]
    ]
    order = np.argsort(-(wrong.sum(axis=0) + wrong.sum(axis=1)), kind="stable")
    kept, rest = np.sort(order[:_MOST_CLASSES]), order[_MOST_CLASSES:]
    amounts = matrix[np.ix_(kept, kept)]
    if len(rest):
        amounts = np.column_stack([amounts, matrix[np.ix_(kept, rest)].sum(axis=1)])
    shares = amounts / np.where(totals > 0, totals, 1)[kept, None]
    shown, largest = [labels[k] for k in kept], labels[totals.argmax()]
    return Confusion(shown, amounts.tolist(), shares.tolist(), commonest, largest)
