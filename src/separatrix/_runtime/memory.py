"""Refuse a request that cannot fit in memory, before it allocates."""

import psutil

from separatrix._errors import DataError


def require_memory(numbers: int, what: str, advice: str) -> None:
    """Raise `DataError` unless that many float64 numbers fit in the memory that is free."""
    needed = 8 * numbers
    if needed > 2**26 and needed > (free := psutil.virtual_memory().available):
        raise DataError(
            f"{what} needs about {needed / 2**30:,.1f} GB of memory, and {free / 2**30:,.1f} GB"
            f" is free. {advice}"
        )
