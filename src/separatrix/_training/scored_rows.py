"""The rows behind a score, for the report page.

They are the user's data, so they stay with the table that was read and never enter a model.
"""

from collections.abc import Mapping
from typing import NamedTuple

from separatrix._tables.table import Table
from separatrix._tasks.classification.evaluation import Outcome
from separatrix._training.schema import Schema


class Evidence(NamedTuple):
    outcome: Outcome
    table: Table  # a row for each of the outcome's
    names: Mapping[str, str]  # from the columns of training to this table's


def leave_evidence(table: Table, outcome: Outcome | None, test: Table | None = None) -> None:
    """Remember how the rows of `table` fared, or those of `test` if it was scored instead."""
    table.memo["evidence"] = outcome, test


def evidence_in(table: Table, schema: Schema) -> Evidence | None:
    outcome, test = table.memo.get("evidence", (None, None))
    if outcome is None:
        return None
    found = schema.labelled(test or table)
    return Evidence(outcome, found.table.take(outcome.rows), found.names)
