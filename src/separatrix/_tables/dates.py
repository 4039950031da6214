"""Dates as people write them, read as days since 1970. A time zone is ignored: clocks are local."""

from typing import NamedTuple

import numpy as np
import polars as pl

from separatrix._errors import DataError
from separatrix._tables.table import Table, quoted
from separatrix._types import Floats

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = "(?:" + "|".join(_MONTHS) + r")[a-z]{0,6}\.?"
_YEAR = r"(?<year>[0-9]{4}|[0-9]{2})"
_TIME = (
    r"(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?)?)?$"
)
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
    order: str  # "dmy" or "mdy", or "" if nothing depended on it


def may_be_dates(text: pl.Series) -> bool:
    sample = text.drop_nulls().head(200).str.to_lowercase()
    forms = [*_UNAMBIGUOUS, _ORDERS["dmy"]]
    return sum(sample.str.contains(form + _TIME).sum() for form in forms) > len(sample) / 2


def read_dates(text: pl.Series, table: Table, known_order: str = "") -> Dates:
    """Read a column of text. `known_order` decides where the column itself cannot."""
    lower, days = text.str.to_lowercase(), np.full(len(text), np.nan)
    for form in _UNAMBIGUOUS:
        days = np.fmax(days, _days(lower, form))
        if np.isnan(days).sum() == text.null_count():
            return Dates(days, "")
    readings = {order: np.fmax(days, _days(lower, form)) for order, form in _ORDERS.items()}
    failures = {order: int(np.isnan(values).sum()) for order, values in readings.items()}
    order = table.options.dates or ""
    if not order and failures["dmy"] != failures["mdy"]:
        order = min(failures, key=failures.__getitem__)
    differ = np.flatnonzero(np.abs(readings["dmy"] - readings["mdy"]) > 0)
    if not order and len(differ):
        order = known_order
        if not order:
            raise DataError(
                f"{table.place(differ[0], text.name)}: in {quoted(text[int(differ[0])])} the day"
                " or the month could come first, and no other cell shows which. Give --dates dmy"
                " or --dates mdy."
            )
    if order:
        table.decide(text.name, "date order", order)
    return Dates(readings[order or "dmy"], order)


def days_of(column: pl.Series) -> Floats:
    """Return the days of a column that is typed as dates already."""
    if isinstance(column.dtype, pl.Datetime):
        column = column.dt.replace_time_zone(None)
    return np.asarray(column.cast(pl.Datetime("ms")).cast(pl.Float64).to_numpy() / 86_400_000)


def _days(lower: pl.Series, form: str) -> Floats:
    parts = lower.str.extract_groups(form + _TIME).struct.unnest()
    by_name = {name: str(k + 1) for k, name in enumerate(_MONTHS)}
    parts = parts.with_columns(pl.col("month").str.head(3).replace(by_name))

    def number(name: str) -> Floats:
        return parts[name].cast(pl.Float64).fill_null(0).to_numpy()

    year, month, day, hour = map(number, ("year", "month", "day", "hour"))
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    first = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    start, end = (m.astype("datetime64[D]").astype(np.int64) for m in (first, first + 1))
    half = parts["half"].fill_null("").to_numpy()
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    seconds = 3600 * hour + 60 * number("minute") + number("second")
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start) & (seconds <= 86_400)
    return np.where(valid, ((start + day - 1) * 86_400 + seconds) / 86_400, np.nan)
