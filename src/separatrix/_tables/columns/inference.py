"""The kind of each column, judged from all its cells, and the columns not worth learning from."""

import re

import numpy as np
import polars as pl

from separatrix._core.types import Array
from separatrix._tables.columns.date_formats import may_be_dates, read_dates
from separatrix._tables.columns.number_formats import TIME, read_numbers
from separatrix._tables.columns.values import (
    YES_NO,
    Categories,
    Column,
    Kind,
    Pairs,
    Values,
    categories_of,
    checked,
    is_typed_number,
    pairs_of,
    text_of,
    truths_of,
    typed_values,
)
from separatrix._tables.table import SPARSE, Table

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|key|uuid)|id[ _.-].*|index|row([ _.]?(names?|number|no|id))?|unnamed: 0"
    r"|__index_level_0__"
    r"|no\.?|nr\.?|#)|.*[a-z](Id|ID)"
)
# With fewer rows than this, that all differ says little.
_ROWS_TO_JUDGE = 20


def infer(table: Table, name: str, forced: Kind | None = None) -> tuple[Column, Values]:
    """Return a column's kind, and its values read as that kind."""
    cells = table.frame[name]
    if cells.dtype == SPARSE:
        return Column(name, "sparse"), pairs_of(cells)
    if forced == "number" or not (forced or cells.dtype in (pl.Categorical, pl.Enum)):
        if is_typed_number(cells):
            return Column(name, "number"), typed_values(table, name)
        if cells.dtype in (pl.Date, pl.Datetime):
            return Column(name, "date"), typed_values(table, name)
        found = _infer_from_text(table, text_of(table, name, among_numbers=True), forced)
        if found is not None:
            return found
    categories = categories_of(text_of(table, name, among_numbers=False))
    return Column(name, "category", "NA" if "na" in categories.levels else ""), categories


def _infer_from_text(
    table: Table, text: pl.Series, forced: Kind | None
) -> tuple[Column, Values] | None:
    name, filled = text.name, text.count()
    if (truths := truths_of(text)) is not None:
        return Column(name, "number", YES_NO), truths
    if not forced:
        if text.str.contains(r"\d|^(?i)[+-]?inf(inity)?$").sum() <= filled / 2:
            return None
        if may_be_dates(text):
            dates = read_dates(text, table)
            if not _all_but_slips(text, dates.near):
                return None
            if dates.order:
                table.note(
                    f"Dates in column {name!r} are in the order {dates.order} (see --dates)."
                )
            return Column(name, "date", dates.order), checked(table, text, dates.days, "date")
        if text.str.contains(r"^0[0-9]+$").any() and text.str.contains(r"^[0-9]+$").all():
            return None  # Codes, such as 007.
    numbers = read_numbers(text, table)
    if not (forced or _all_but_slips(text, numbers.near.to_numpy())):
        return None
    if numbers.mark == ",":
        table.note("Numbers have a decimal comma (see --decimal).")
    if numbers.unit:
        special = {"%": "divided by 100", TIME: "as hours and minutes, in seconds"}
        how = special.get(numbers.unit, f"without their unit, {numbers.unit!r}")
        table.note(f"Numbers in column {name!r} are read {how}.")
    values = checked(table, text, numbers.values.to_numpy(), "number")
    return Column(name, "number", numbers.mark, numbers.unit), values


def _all_but_slips(text: pl.Series, readable: Array) -> bool:
    """Tell a column of values with a few slips from one of categories such as 1, 2 and 3+.

    Reading the first as categories would quietly throw its order away.
    """
    slips = text.filter(~readable).drop_nulls()
    share = len(slips) / max(text.count(), 1)
    if len(slips) == 0 or (len(slips) == 1 and share <= 0.25):
        return True
    few = share <= 0.1 or (share <= 0.5 and slips.n_unique() <= 3)
    return few and text.filter(readable).n_unique() > 10


def reason_to_drop(table: Table, column: Column, values: Values, wanted: bool) -> str | None:
    """Say why a column can teach nothing about other rows, if that is so.

    One that the user has `wanted` goes only if it is empty.
    """
    if isinstance(values, Pairs):
        return None
    cells = values.codes if isinstance(values, Categories) else values
    present = cells[cells >= 0] if isinstance(values, Categories) else cells[~np.isnan(cells)]
    if len(present) == 0:
        return "empty"
    if wanted:
        return None
    if len(present) == len(cells) and (present == present[0]).all():
        return "constant"
    named_id = _ID_NAME.fullmatch(column.name) is not None
    if column.kind == "category":
        counts = np.bincount(present)
        alone = np.count_nonzero(counts == 1) / len(present)
        many = len(present) >= _ROWS_TO_JUDGE and alone > 0.5
        return "an id or free text" if many or (named_id and alone == 1) else None
    if column.kind == "number" and (present == np.floor(present)).all():
        counts_up = present[0] in (0, 1) and (present[1:] == present[:-1] + 1).all()
        counts_rows = counts_up and len(present) >= _ROWS_TO_JUDGE
        unnamed_first = column.name == table.frame.columns[0] == "column_1"
        # pandas writes its index under a blank name, in any order and with gaps.
        is_index = unnamed_first and table.named and len(present) >= _ROWS_TO_JUDGE
        if ((named_id or is_index) and len(np.unique(present)) > 0.9 * len(cells)) or (
            counts_rows and unnamed_first
        ):
            return "an id"
    return None
