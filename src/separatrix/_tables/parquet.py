"""Parquet files, whose columns have their types already."""

import io

import polars as pl

from separatrix._errors import DataError
from separatrix._tables import limits
from separatrix._tables.frames import table_of_frame
from separatrix._tables.table import ReadOptions, Table


def read_parquet(data: bytes, source: str, options: ReadOptions) -> Table:
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        width = len(scan.collect_schema())
        limits.check_columns(width, source)
        limits.check_bytes(8 * width * scan.select(pl.len()).collect().item(), source)
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            f"{source} is a damaged Parquet file ({reason}). Get a fresh copy."
        ) from None
    return table_of_frame(frame, options, source)
