"""Tables that are in memory already."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from separatrix._errors import DataError
from separatrix._tables.header import column_names
from separatrix._tables.table import SPARSE, ReadOptions, Table


def table_of_frame(data: Any, options: ReadOptions, source: str = "The table") -> Table:
    """Take a Polars or pandas frame, or a mapping from names to columns."""
    pandas = sys.modules.get("pandas")
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        columns = data.get_columns()
    elif pandas is not None and isinstance(data, pandas.DataFrame):
        columns = [_from_pandas(str(name), column) for name, column in data.items()]
    elif isinstance(data, Mapping):
        columns = [pl.Series(str(name), cells, strict=False) for name, cells in data.items()]
    else:
        raise DataError(
            f"Expected a path, or a pandas or Polars frame, and got {type(data).__name__}."
            " For arrays, use an estimator such as SVC directly."
        )
    if not columns or len(columns[0]) == 0:
        raise DataError(f"{source} has no rows. Give at least one.")
    if len({len(column) for column in columns}) > 1:
        raise DataError(f"{source} has columns of different lengths. Give each a cell a row.")
    notes: list[str] = []
    names = column_names([column.name for column in columns], notes)
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
    target = "label" if frame.schema.get("features") == SPARSE and "label" in names else None
    positions = np.arange(1, frame.height + 1)
    return Table(
        source, frame, options, positions, "row", default_target=target, notes=notes, typed=True
    )


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Convert by way of NumPy: Polars' own conversion needs pyarrow, and refuses mixed cells."""
    kind, missing = column.dtype.kind, np.flatnonzero(column.isna().to_numpy())
    if kind == "M":
        return pl.Series(name, column.dt.tz_localize(None).to_numpy().astype("datetime64[us]"))
    if kind in "biuf":
        dtype = {"b": bool, "i": np.int64, "u": np.uint64, "f": np.float64}[kind]
        return pl.Series(name, column.to_numpy(dtype, na_value=dtype(0))).scatter(missing, None)
    text = pl.Series(name, [str(cell) for cell in column], pl.String).scatter(missing, None)
    return text.cast(pl.Categorical) if column.dtype.name == "category" else text
