"""Where a model goes wrong: between which classes, and on which rows."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from separatrix._tables.cells import as_text
from separatrix._tables.table import SPARSE
from separatrix._training.scored_rows import Evidence
from separatrix._training.schema import Schema

_MOST_CLASSES, _MOST_PAIRS = 30, 8
_MOST_ROWS, _MOST_COLUMNS, _MOST_ENTRIES = 10, 4, 5


class Pair(NamedTuple):
    true: Any
    predicted: Any
    amount: float
    share: float  # of the true class


class Confusion(NamedTuple):
    labels: list[Any]
    # A line for each label. If some classes are left out, a last cell adds them up.
    amounts: list[list[float]]
    shares: list[list[float]]
    commonest: list[Pair]
    largest: Any  # the class that the baseline answers


class Mistake(NamedTuple):
    position: int
    file: str | None  # if the table is a folder of them
    true: Any
    predicted: Any
    probability: float  # of the class predicted
    cells: list[str | None]


class Mistakes(NamedTuple):
    total: int
    source: str
    unit: str
    columns: list[str]
    worst: list[Mistake]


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


def worst_mistakes(evidence: Evidence, schema: Schema, importance: Mapping[str, float]) -> Mistakes:
    """Find the wrong answers of which the model was surest.

    Only columns that the model uses are shown: one that was left out may well be private.
    """
    outcome, table, names = evidence
    wrong = np.flatnonzero(outcome.codes != outcome.predicted)
    sure = outcome.probabilities[np.arange(len(outcome.codes)), outcome.predicted]
    rows = wrong[np.argsort(-sure[wrong], kind="stable")[:_MOST_ROWS]]
    used = [column.name for column in schema.columns]
    columns = sorted(used, key=lambda name: -importance.get(name, 0.0))[:_MOST_COLUMNS]
    cells = [_cells(table.frame[names[name]].gather(rows)) for name in columns]
    labels = schema.classes.tolist()
    worst = [
        Mistake(
            int(table.positions[row]),
            None if table.origins is None else PurePath(table.origins[int(row)]).name,
            labels[outcome.codes[row]],
            labels[outcome.predicted[row]],
            float(sure[row]),
            line,
        )
        for row, *line in zip(rows, *cells, strict=True)
    ]
    return Mistakes(len(wrong), table.source, table.unit, columns, worst)


def _cells(column: pl.Series) -> list[str | None]:
    if column.dtype != SPARSE:
        return as_text(column).to_list()
    return [
        " ".join(f"{pair['index']}:{pair['value']:g}" for pair in pairs[:_MOST_ENTRIES])
        + " …" * (len(pairs) > _MOST_ENTRIES)
        for pairs in (cell or [] for cell in column.to_list())
    ]
