"""What a table is taken to hold, before any training."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from separatrix._core.errors import DataError
from separatrix._tables.columns.inference import infer, reason_to_drop
from separatrix._tables.columns.values import Categories, Pairs, Values
from separatrix._tables.names import find_column
from separatrix._tables.readers.reading import forced_kinds
from separatrix._tables.table import Table


def inspect_table(table: Table, use: Sequence[str]) -> dict[str, Any]:
    """Describe every column. One that cannot be read has an `error`, and does not hide the rest."""
    forced, columns = forced_kinds(table), []
    kept = {*forced, *(find_column(table, name, "--use") for name in use)}
    for name in table.frame.columns:
        facts = dict.fromkeys(("kind", "missing", "distinct", "values", "why_dropped", "error"))
        try:
            column, values = infer(table, name, forced.get(name))
            dropped = reason_to_drop(table, column, values, name in kept)
            facts |= {"kind": column.kind, "why_dropped": dropped, **_facts(values, column.kind)}
        except DataError as error:
            facts["error"] = str(error)
        columns.append({"name": name, **facts})
    return {"rows": table.frame.height, "by_column": columns, "notes": list(table.notes)}


def _facts(values: Values, kind: str) -> dict[str, Any]:
    """`values` holds the most common categories, or else the least and greatest value or index."""
    if isinstance(values, Pairs):
        ends = values.indices[[0, -1]].tolist() if len(values.indices) else []
        return {"missing": 0, "distinct": len(values.indices), "values": ends}
    if isinstance(values, Categories):
        counts = np.bincount(values.codes + 1)
        common = [values.levels[k] for k in np.argsort(-counts[1:], kind="stable")[:3]]
        return {"missing": int(counts[0]), "distinct": len(values.levels), "values": common}
    distinct = np.unique(values[~np.isnan(values)])
    extremes = distinct[[0, -1]] if len(distinct) else distinct
    if kind == "date":
        extremes = np.floor(extremes).astype(np.int64).astype("datetime64[D]").astype(str)
    missing = int(np.isnan(values).sum())
    return {"missing": missing, "distinct": len(distinct), "values": extremes.tolist()}
