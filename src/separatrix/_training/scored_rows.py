"""The rows behind a score, for the report page.

They are the user's data, so they stay with the table that was read and never enter a model.
"""

from typing import NamedTuple

from separatrix._tables.table import Table
from separatrix._tasks.evaluation import Predictions
from separatrix._training.schema import Labelled


class ScoredRows(NamedTuple):
    predictions: Predictions
    labelled: Labelled  # what the predictions' `rows` index

    def remember_in(self, table: Table) -> None:
        table.memo["scored rows"] = self


def scored_rows_of(table: Table) -> ScoredRows | None:
    found: ScoredRows | None = table.memo.get("scored rows")
    return found
