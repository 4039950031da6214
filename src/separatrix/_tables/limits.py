"""Limits on the size of a table. Each limit is far above real use, and is checked early."""

from separatrix._core.errors import DataError

MAX_BYTES = 2 * 2**30  # after decompression
MAX_LINE_LENGTH = 64 * 2**20  # characters
MAX_COLUMNS = 100_000
MAX_INDEX = 2**31 - 1  # in a LIBSVM file
MAX_CLASSES = 1000


def check_bytes(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise DataError(
            f"{source} holds more than {MAX_BYTES / 2**30:g} GB once unpacked, the limit for a"
            " table that is read whole. Use a sample of its rows; or for a CSV or Parquet file,"
            " train --cluster local."
        )


def check_columns(count: int, source: str) -> None:
    if count > MAX_COLUMNS:
        raise DataError(
            f"{source} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Write wide, sparse"
            " data in LIBSVM format."
        )
