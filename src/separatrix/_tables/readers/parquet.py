"""Parquet files, whose columns have their types already."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from separatrix._core.errors import DataError
from separatrix._tables import limits
from separatrix._tables.readers.frames import table_of_frame
from separatrix._tables.table import ReadOptions, Table


def is_parquet(head: bytes) -> bool:
    return head.startswith(b"PAR1") and b"\0" in head[:4096]


def read_parquet(data: bytes, source: str, options: ReadOptions, notes: list[str]) -> Table:
    rows, width = parquet_shape(io.BytesIO(data), source)
    limits.check_bytes(8 * width * rows, source)
    with parquet_errors(source):
        frame = pl.scan_parquet(io.BytesIO(data)).collect()
    return table_of_frame(frame, options, source, notes)


def parquet_shape(file: str | io.BytesIO, source: str) -> tuple[int, int]:
    with parquet_errors(source):
        scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        width = len(scan.collect_schema())
        limits.check_columns(width, source)
        return scan.select(pl.len()).collect().item(), width


@contextmanager
def parquet_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            f"{source} is a damaged Parquet file ({reason}). Get a fresh copy."
        ) from None
