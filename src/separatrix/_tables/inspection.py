"""What `inspect` shows of a table: the inferred kind and a summary of each column."""

from collections.abc import Sequence
from typing import Any

from separatrix._core.errors import DataError
from separatrix._tables.dataset import features_in_turn, infer_feature
from separatrix._tables.names import find_column
from separatrix._tables.readers.reading import forced_kinds
from separatrix._tables.table import Table


def inspect_table(table: Table, use: Sequence[str], text: Sequence[str] = ()) -> dict[str, Any]:
    """Describe every column. One that cannot be read has an `error`, and does not hide the rest."""
    forced, columns = forced_kinds(table, [find_column(table, n, "--text") for n in text]), []
    used = {find_column(table, name, "--use") for name in use}
    for raw in features_in_turn(table, table.names, forced, used):
        facts = dict.fromkeys(("kind", "missing", "distinct", "values", "why_dropped", "error"))
        try:
            column, dropped = infer_feature(raw, raw.name in used)
            facts |= {"kind": column.kind, "why_dropped": dropped, **column.describe()}
        except DataError as error:
            facts["error"] = str(error)
        columns.append({"name": raw.name, **facts})
    return {"rows": table.frame.height, "by_column": columns, "notes": list(table.notes)}
