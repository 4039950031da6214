"""The rows that a model predicted worst, with their most important cells."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

import polars as pl

from separatrix._tables.cells import as_text
from separatrix._tables.table import SPARSE
from separatrix._tasks.view import View
from separatrix._training.scored_rows import ScoredRows

_MOST_COLUMNS, _MOST_ENTRIES = 4, 5


class Row(NamedTuple):
    position: int
    file: str | None  # if the table is a folder of them
    mistake: Any  # what the task shows of it
    cells: list[str | None]


class Mistakes(NamedTuple):
    total: int
    source: str
    unit: str
    columns: list[str]
    worst: list[Row]


def worst_mistakes(scored: ScoredRows, view: View, report: Mapping[str, Any]) -> Mistakes:
    """Only columns that the model uses are shown: one that was left out may well be private."""
    table, names = scored.labelled.table, scored.labelled.names
    bad, mistakes = view.worst_rows(report, scored.predictions)
    rows = scored.predictions.rows[bad[: len(mistakes)]]
    columns = sorted(report["columns"], key=lambda name: -report["importance"].get(name, 0.0))
    columns = columns[:_MOST_COLUMNS]
    cells = [_cells(table.frame[names[name]].gather(rows)) for name in columns]
    worst = [
        Row(
            int(table.positions[row]),
            None if table.origins is None else PurePath(table.origins[int(row)]).name,
            mistake,
            shown,
        )
        for row, mistake, *shown in zip(rows, mistakes, *cells, strict=True)
    ]
    return Mistakes(len(bad), table.source, table.unit, columns, worst)


def _cells(column: pl.Series) -> list[str | None]:
    if column.dtype != SPARSE:
        return as_text(column).to_list()
    return [
        " ".join(f"{pair['index']}:{pair['value']:g}" for pair in pairs[:_MOST_ENTRIES])
        + " …" * (len(pairs) > _MOST_ENTRIES)
        for pairs in (cell or [] for cell in column.to_list())
    ]
