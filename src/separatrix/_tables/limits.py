"""The most that a file may hold. Each limit is far above real use, and is checked early."""

from separatrix._core.errors import DataError

MOST_BYTES = 2 * 2**30  # after decompression
LONGEST_LINE = 64 * 2**20  # characters
MOST_COLUMNS = 100_000
LARGEST_INDEX = 2**31 - 1  # in a LIBSVM file
MOST_CLASSES = 1000


def check_bytes(size: int, source: str) -> None:
    if size > MOST_BYTES:
        raise DataError(
            f"{source} holds more than {MOST_BYTES / 2**30:g} GB once unpacked, the limit for a"
            " table that is read whole. Use a sample of its rows; or for a CSV or Parquet file,"
            " train --cluster local."
        )


def check_columns(count: int, source: str) -> None:
    if count > MOST_COLUMNS:
        raise DataError(
            f"{source} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Write wide, sparse"
            " data in LIBSVM format."
        )
