"""The rows behind a score, for the report page.

They are the user's data, so they stay with the table that was read and never enter a model.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from separatrix._tables.labels import match_labels
from separatrix._tables.table import Table
from separatrix._types import Ints
from separatrix._workflow.examples import Examples, Schema, _counting_rows

if TYPE_CHECKING:
    from separatrix._workflow.evaluation import Outcome


@dataclass(frozen=True, kw_only=True)
class _Numbered(Examples):
    rows: Ints

    def take(self, rows: Ints) -> Examples:
        return _Numbered(**vars(super().take(rows)), rows=self.rows[rows])


def numbered(examples: Examples) -> Examples:
    """Return the examples so that `rows_of` finds their present places after any split."""
    return _Numbered(**vars(examples), rows=np.arange(len(examples)))


def rows_of(examples: Examples) -> Ints:
    return examples.rows if isinstance(examples, _Numbered) else np.arange(len(examples))


class Evidence(NamedTuple):
    outcome: "Outcome"
    table: Table  # a row for each of the outcome's
    names: Mapping[str, str]  # from the columns of training to this table's


def leave_evidence(table: Table, outcome: "Outcome | None", test: Table | None = None) -> None:
    """Remember how the rows of `table` fared, or those of `test` if it was scored instead."""
    table.memo["evidence"] = outcome, test


def evidence_in(table: Table, schema: Schema) -> Evidence | None:
    outcome, test = table.memo.get("evidence", (None, None))
    if outcome is None:
        return None
    table, names = schema._matched(test or table, [schema.target])
    codes = match_labels(table, names[schema.target], schema.classes)
    table = _counting_rows(table, codes, names.get(schema.weight or ""))[0]
    return Evidence(outcome, table.take(outcome.rows), names)
