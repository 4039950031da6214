"""Dates as people write them, read as days since 1970. A time zone is ignored: clocks are local."""

from typing import NamedTuple

import numpy as np
import polars as pl

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats
from separatrix._tables.table import Table, quoted

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = "(?:" + "|".join(_MONTHS) + r")[a-z]{0,6}\.?"
_YEAR = r"(?<year>[0-9]{4}|[0-9]{2})"
_CLOCK = (
    r"(?<hour>[0-9]{1,3}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r"\s?(?<half>[ap]m)?"
)
_TIME = rf"(?:(?:t|,? +){_CLOCK} ?(?:z|utc|gmt|[+-][0-9]{{2}}(?::?[0-9]{{2}})?)?)?$"
_UNAMBIGUOUS = (
    r"^(?<year>[0-9]{4})[-/.](?<month>[0-9]{1,2})[-/.](?<day>[0-9]{1,2})",
    rf"^(?:[a-z]+, )?(?<day>[0-9]{{1,2}})(?:st|nd|rd|th|\.)?[- ](?<month>{_NAME}),?[- ]{_YEAR}",
    rf"^(?:[a-z]+, )?(?<month>{_NAME}) (?<day>[0-9]{{1,2}})(?:st|nd|rd|th)?,? {_YEAR}",
    r"^(?<day>[0-9]{1,2})\.(?<month>[0-9]{1,2})\.(?<year>[0-9]{4})",
    r"^(?<day>[0-9]{2})\.(?<month>[0-9]{2})\.(?<year>[0-9]{2})",  # 1.2.10 is a version.
)
_ORDERS = {
    "dmy": rf"^(?<day>[0-9]{{1,2}})[-/](?<month>[0-9]{{1,2}})[-/]{_YEAR}",
    "mdy": rf"^(?<month>[0-9]{{1,2}})[-/](?<day>[0-9]{{1,2}})[-/]{_YEAR}",
}


class Dates(NamedTuple):
    days: Floats  # NaN where a cell is missing or is no date
    parsable: Array  # whether a cell is a date in either order of day and month
    order: str  # "dmy" or "mdy", or "" if nothing depended on it


def may_be_dates(text: pl.Series) -> bool:
    sample = text.drop_nulls().head(200).str.to_lowercase()
    patterns = [*_UNAMBIGUOUS, _ORDERS["dmy"]]
    return sum(sample.str.contains(pattern + _TIME).sum() for pattern in patterns) > len(sample) / 2


def read_dates(text: pl.Series, table: Table, known_order: str = "") -> Dates:
    """Read a column of text. `known_order` decides where the column itself cannot."""
    lower, days = text.str.to_lowercase(), np.full(len(text), np.nan)
    for pattern in _UNAMBIGUOUS:
        days = np.fmax(days, _days(lower, pattern))
        if np.isnan(days).sum() == text.null_count():
            return Dates(days, ~np.isnan(days), "")
    by_order = {order: np.fmax(days, _days(lower, pattern)) for order, pattern in _ORDERS.items()}
    failures = {order: int(np.isnan(values).sum()) for order, values in by_order.items()}
    order = table.options.dates or ""
    if not order and failures["dmy"] != failures["mdy"]:
        order = min(failures, key=failures.__getitem__)
    differ = np.flatnonzero(np.abs(by_order["dmy"] - by_order["mdy"]) > 0)
    if not order and len(differ):
        order = known_order
        if not order:
            raise DataError(
                f"{table.cell_location(differ[0], text.name)}: in {quoted(text[int(differ[0])])}"
                " the day or the month could come first, and no other cell shows which."
                " Give --dates dmy or --dates mdy."
            )
    if order:
        table.record_inferred_format(text.name, "date order", order)
    return Dates(by_order[order or "dmy"], ~np.isnan(np.fmax(*by_order.values())), order)


def days_of(column: pl.Series) -> Floats:
    """Return the days of a column that is typed as dates already."""
    if isinstance(column.dtype, pl.Datetime):
        column = column.dt.replace_time_zone(None)
    return np.asarray(column.cast(pl.Datetime("ms")).cast(pl.Float64).to_numpy() / 86_400_000)


def _days(lower: pl.Series, pattern: str) -> Floats:
    parts = lower.str.extract_groups(pattern + _TIME).struct.unnest()
    by_name = {name: str(k + 1) for k, name in enumerate(_MONTHS)}
    parts = parts.with_columns(pl.col("month").str.head(3).replace(by_name))

    def number(name: str) -> Floats:
        return parts[name].cast(pl.Float64).fill_null(0).to_numpy()

    year, month, day = map(number, ("year", "month", "day"))
    is_short = (parts["year"].str.len_bytes() == 2).fill_null(False).to_numpy()
    year = np.where(is_short, year + np.where(year < 69, 2000, 1900), year)
    months = (12 * (year - 1970) + month - 1).astype(np.int64)
    start, end = np.stack([months, months + 1]).astype("M8[M]").astype("M8[D]").astype(np.int64)
    seconds = _seconds(parts)
    valid = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    days = ((start + day - 1) * 86_400 + seconds) / 86_400
    return np.where(valid & (seconds <= 86_400), days, np.nan)


def _seconds(parts: pl.DataFrame) -> Floats:
    """Return the seconds that the groups of `_CLOCK` show: 0 for none, and NaN for 10:75."""
    hour, minute, second = (
        parts[name].cast(pl.Float64).fill_null(0).to_numpy()
        for name in ("hour", "minute", "second")
    )
    half = parts["half"].fill_null("").to_numpy()
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    return np.where((minute < 60) & (second < 61), 3600 * hour + 60 * minute + second, np.nan)


def read_times(text: pl.Series) -> pl.Series | None:
    """Return the seconds of a column of times such as 9:30 or 36:15:00, or None for any other."""
    pattern, sample = f"^{_CLOCK}$", text.drop_nulls().head(200).str.to_lowercase()
    if sample.str.contains(pattern).sum() <= len(sample) / 2:
        return None
    parts = text.str.to_lowercase().str.extract_groups(pattern).struct.unnest()
    seconds = _seconds(parts)
    # If other cells have seconds, 59:30 is probably minutes and seconds.
    has_seconds = parts["second"].is_not_null().to_numpy()
    valid = has_seconds | (parts["hour"].is_not_null().to_numpy() & (seconds <= 86_400))
    return pl.Series(text.name, np.where(valid, seconds, np.nan), nan_to_null=True)
