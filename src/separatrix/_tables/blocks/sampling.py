"""A sample of a stream's rows, from which to judge its columns and to choose a model.

Beside rows drawn at random it has the telling ones: each column's least and greatest cell, a blank
and an "NA", and a few rows of each label. So no class is missed, and no column that varies is
taken for constant.
"""

import zlib
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import polars as pl

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Ints
from separatrix._tables import limits
from separatrix._tables.blocks.stream import Stream
from separatrix._tables.cells import as_text
from separatrix._tables.readers.folders import align_columns, concat_tables
from separatrix._tables.table import SPARSE, Table

MOST_ROWS = 50_000
_MOST_CELLS, _FEWEST_ROWS = 2**22, 2000
_ROWS_PER_LABEL = 5


def mixed(bits: Array, seed: int = 0) -> Array:
    """Return a hash of each 64-bit number (SplitMix64). Saved fingerprints depend on it."""
    bits = bits.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def chances(keys: Array, seed: int) -> Array:
    """Return a number from 0 to 1 for each key, as if drawn at random."""
    return np.asarray(mixed(keys, seed) / 2.0**64)


def serial_keys(table: Table) -> Array:
    """Return a hash of each row's file and place in it."""
    names = pl.Series([table.source]) if table.origins is None else table.origins
    codes = {
        name: zlib.crc32(PurePath(name).name.encode(errors="replace")) for name in names.unique()
    }
    files = names.replace_strict(codes, return_dtype=pl.UInt64).to_numpy()
    return mixed(mixed(files) + table.positions.astype(np.uint64))


def sample_of(stream: Stream, first: Table, target: str, seed: int) -> Table:
    """Make one pass. `first` is the first block, and `target` one of its columns."""
    if SPARSE in first.frame.dtypes:
        raise DataError(f"{stream.source} is sparse, and only CSV and Parquet are read in blocks.")
    wanted = min(max(_MOST_CELLS // first.frame.width, _FEWEST_ROWS), MOST_ROWS)
    share, source = wanted / max(stream.rows, 1), stream.source
    pattern = replace(first.take(np.arange(0)), memo={})

    def drawn(table: Table) -> tuple[Table, Table]:
        is_drawn = chances(serial_keys(table), seed + 1) < share
        table = align_columns(pattern, table)
        return table.take(np.flatnonzero(is_drawn)), table.take(_telling_rows(table, target))

    def merge(a: tuple[Table, Table], b: tuple[Table, Table]) -> tuple[Table, Table]:
        telling = concat_tables([a[1], b[1]], source)
        return concat_tables([a[0], b[0]], source), telling.take(_telling_rows(telling, target))

    found = stream.blocks(drawn).reduce(lambda made: made[0], merge)
    sample = concat_tables(found, source)
    distinct = np.sort(np.unique(serial_keys(sample), return_index=True)[1])
    return replace(sample.take(distinct), notes=[])


def _telling_rows(table: Table, target: str) -> Ints:
    rows = []
    for column in table.frame:
        if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
            column = as_text(column)
            rows.append((column == "NA").arg_max())
        rows += [column.arg_min(), column.arg_max(), column.is_null().arg_max()]
    labels = pl.DataFrame({"label": as_text(table.frame[target])}).with_row_index()
    firsts = labels.filter(pl.int_range(pl.len()).over("label") < _ROWS_PER_LABEL)["index"]
    rows += firsts.head(2 * _ROWS_PER_LABEL * limits.MAX_CLASSES).to_list()
    return np.unique(np.array([row for row in rows if row is not None], np.int64))
