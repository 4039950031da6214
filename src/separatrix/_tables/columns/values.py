"""One column's cells as NumPy values of a given kind."""

import re
from dataclasses import dataclass, replace
from typing import Literal, NoReturn, TypeAlias

import numpy as np
import polars as pl
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._formats.model_file.schema import Sizes, Text, require, stored
from separatrix._tables.cells import TRUTH, as_text, blank_out, key_of, without_missing
from separatrix._tables.columns.date_formats import days_of, read_dates
from separatrix._tables.columns.number_formats import TIME, Numbers, is_currency, read_numbers
from separatrix._tables.names import column_meant
from separatrix._tables.table import SPARSE, Counted, Table, counted, quoted

Kind: TypeAlias = Literal["number", "category", "date", "sparse"]
YES_NO = "yes/no"


@stored("Column")
@dataclass(frozen=True)
class Column:
    """How a column was read in training, and so how it is read later."""

    name: Text
    kind: Kind
    # Its decimal mark, its date order, YES_NO, or "NA" where that is a category.
    dialect: str = ""
    unit: Text = ""

    def check(self, sizes: Sizes) -> None:
        dialects = {"number": (".", ",", YES_NO), "category": ("NA",), "date": ("dmy", "mdy")}
        require(self.dialect in ("", *dialects.get(self.kind, ())), "a column's dialect")


@dataclass(frozen=True)
class Categories:
    codes: Ints  # places in `levels`; −1 where the cell is missing
    levels: list[str]  # sorted keys

    def __getitem__(self, rows: Ints) -> "Categories":
        return Categories(self.codes[rows], self.levels)

    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]


@dataclass(frozen=True)
class Pairs:
    matrix: Matrix
    indices: Ints  # the index that each column of the matrix has in the file

    def __getitem__(self, rows: Ints) -> "Pairs":
        return Pairs(self.matrix[rows], self.indices)


# Numbers, and dates as days, have NaN where the cell is missing.
Values: TypeAlias = Floats | Categories | Pairs


def values_of(table: Table, name: str, column: Column) -> Values:
    """Read the table's column `name` as `column` says, or name the cell that cannot be.

    Other rows may get a cell refused, but never give it another value than it has alone.
    """
    cells = table.frame[name]
    if (column.kind == "sparse") != (cells.dtype == SPARSE):
        needed = "LIBSVM's index:value pairs" if column.kind == "sparse" else f"{column.kind}s"
        raise DataError(
            f"{table.source}: column {quoted(name)} must hold {needed}, as in training."
        )
    if column.kind == "sparse":
        return pairs_of(cells)
    if column.kind == "category":
        return categories_of(text_of(table, name, False, na_is_code=column.dialect == "NA"))
    if column.kind == "date" and cells.dtype in (pl.Date, pl.Datetime):
        return typed_values(table, name)
    if column.kind == "number" and is_typed_number(cells):
        return _in_unit(table, name, column, typed_values(table, name), "")
    text = text_of(table, name, among_numbers=True)
    if column.kind == "date":
        return checked(table, text, _later_dates(table, text, column.dialect), "date")
    if column.dialect == YES_NO:
        words = categories_of(text)
        truths = np.array([*(TRUTH.get(key, np.nan) for key in words.levels), np.nan])[words.codes]
        others = text.clone().scatter(np.flatnonzero(~np.isnan(truths)), None)
        values = np.fmax(truths, _later_numbers(table, others, Column(name, "number")))
        return checked(table, text, values, "yes or no")
    if not _is_lenient(table, name) and (found := truths_of(text)) is not None:
        table.decide(name, "unit", YES_NO)
        return found
    return checked(table, text, _later_numbers(table, text, column), "number")


def _later_dates(table: Table, text: pl.Series, known_order: str) -> Floats:
    dates = read_dates(text, table, known_order)
    if known_order and dates.order not in ("", known_order) and not table.options.dates:
        as_trained = replace(table, options=replace(table.options, dates=known_order), memo={})
        differ = np.flatnonzero(np.abs(dates.days - read_dates(text, as_trained).days) > 0)
        if len(differ):
            raise DataError(
                f"{table.place(differ[0], text.name)}: in {quoted(text[int(differ[0])])} the day"
                f" or the month could come first, and other cells have the order {dates.order}"
                f" where training had {known_order}. Give --dates dmy or --dates mdy."
            )
    return dates.days


def _later_numbers(table: Table, text: pl.Series, column: Column) -> Floats:
    lenient = _is_lenient(table, text.name)
    if lenient and column.unit == TIME:  # Times are found only where they are most of the cells.
        text = blank_out(text, text.filter(~text.str.contains(":")).unique().to_list())
    numbers = read_numbers(text, table, column.dialect)
    if lenient:
        _insist_on_one_form(table, text, column, numbers)
    return _in_unit(table, text.name, column, numbers.values.to_numpy(), numbers.unit)


def _insist_on_one_form(table: Table, text: pl.Series, column: Column, numbers: Numbers) -> None:
    """Refuse numbers that --numeric would make missing among cells like those of training."""
    read = text.is_not_null() if column.unit == TIME else numbers.values.fill_null(0) != 0
    if not read.any():
        return
    mark, bare = column.dialect or ".", not numbers.unit and is_currency(column.unit)
    if numbers.mark not in ("", mark) and not table.options.decimal:
        how, mend = f"the decimal mark {numbers.mark!r}", "Give --decimal . or --decimal ,"
    elif numbers.unit != column.unit and not bare:
        how = f"the unit {quoted(numbers.unit)}" if numbers.unit else "no unit"
        mend = "Write them as in training, or leave them empty."
    else:
        return
    raise DataError(
        f"{table.place(read.arg_true()[0], text.name)}: cells from here on have {how}, unlike"
        f" those of training. They could be numbers, or text that --numeric makes missing. {mend}"
    )


def _is_lenient(table: Table, name: str) -> bool:
    return any(column_meant(table, wanted) == name for wanted in table.options.numeric)


def _in_unit(table: Table, name: str, column: Column, values: Floats, unit: str) -> Floats:
    """Warn of a change of unit. A unit may come or go, unless it changes the values' size."""
    if unit and column.unit:
        differs = key_of(unit) != key_of(column.unit)
    elif TIME in (unit, column.unit):
        differs = not np.isnan(values).all()
    else:
        differs = unit == "%" or (column.unit == "%" and bool((np.abs(values) > 1).any()))
    if differs:
        now, then = (f"in {quoted(u)}" if u else "without a unit" for u in (unit, column.unit))
        table.warn(
            f"{table.source}: column {quoted(name)} is {now}, and in training was {then}. Units"
            " are not converted, except that 50% is 0.5. Write them alike."
        )
    return values


def text_of(
    table: Table, name: str, among_numbers: bool, na_is_code: bool | None = None
) -> pl.Series:
    return without_missing(as_text(table.frame[name]), table.options.na, among_numbers, na_is_code)


def is_typed_number(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)


def typed_values(table: Table, name: str) -> Floats:
    """Return the values of a column that is typed as numbers or dates already."""
    cells = table.frame[name]
    if cells.dtype in (pl.Date, pl.Datetime):
        values = days_of(cells)
    else:
        values = (cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)).to_numpy()
    if table.options.na:
        values = np.where(text_of(table, name, True).is_null().to_numpy(), np.nan, values)
    if np.isinf(values).any():
        refuse_cell(table, as_text(cells), np.isinf(values), "finite number")
    return np.asarray(values)


def checked(table: Table, text: pl.Series, values: Floats, kind: str) -> Floats:
    """Refuse cells that hold something other than a value, unless told to take them as missing."""
    bad = text.is_not_null().to_numpy() & ~np.isfinite(values)
    if not bad.any():
        return values
    if kind == "date" or not _is_lenient(table, text.name):
        refuse_cell(table, text, bad, "finite number" if kind == "number" else kind)
    table.note(
        Counted(f"Column {text.name!r}: ", int(bad.sum()), "cell", " of text read as missing.")
    )
    return np.where(bad, np.nan, values)


def refuse_cell(table: Table, text: pl.Series, bad: Array, wanted: str) -> NoReturn:
    row = int(np.argmax(bad))
    cell = quoted(text[row])
    others = f" ({counted(int(bad.sum()), 'cell')} in all)" if bad.sum() > 1 else ""
    is_serial = wanted == "date" and re.fullmatch(r"\d{5}([.,]\d+)?", text[row])
    mend = "If it is a spreadsheet's day number, format it as a date" if is_serial else "Mend it"
    raise DataError(
        f"{table.place(row, text.name)}: {cell} is not a {wanted} like the rest of the"
        f" column{others}. {mend}, or give --na {cell} to read it as missing. In training,"
        f" --categorical {quoted(text.name)} reads the column as words."
    )


def categories_of(text: pl.Series) -> Categories:
    spellings = text.drop_nulls().unique().to_list()
    levels, places = np.unique(
        np.array([key_of(s) for s in spellings], object), return_inverse=True
    )
    return Categories(codes_of(text, spellings, places), levels.tolist())


def codes_of(text: pl.Series, spellings: list[str], codes: Ints) -> Ints:
    """Give each cell the code of its spelling, and −1 where it is null."""
    place = text.cast(pl.Enum(spellings)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return np.asarray(np.append(codes, -1).astype(np.int32)[place])


def truths_of(text: pl.Series) -> Floats | None:
    """Return 0 and 1 for a column of yes and no in any spelling, and None for any other."""
    first = text.drop_nulls().head(100)
    if not all(key_of(cell) in (*TRUTH, "0", "1") for cell in first.unique()):
        return None
    found = categories_of(text) if text.n_unique() < 50 else None
    truth = {**TRUTH, "0": 0.0, "1": 1.0}
    if found is None or not set(found.levels) <= set(truth) or not set(found.levels) & set(TRUTH):
        return None
    if {"t", "f"} & set(found.levels) and {"y", "n"} & set(found.levels):
        return None  # Letters such as N and F are codes, and must not become one value.
    return np.asarray(np.array([*(truth[level] for level in found.levels), np.nan])[found.codes])


def pairs_of(cells: pl.Series) -> Pairs:
    lengths = cells.list.len().fill_null(0).to_numpy().astype(np.int64)
    entries = cells.filter(lengths > 0).explode().struct.unnest()
    indices, columns = np.unique(entries["index"].to_numpy(), return_inverse=True)
    values = entries["value"].to_numpy().copy()
    if not np.isfinite(values).all():
        raise DataError(f"Column {quoted(cells.name)} has a value that is not finite. Remove it.")
    starts = np.append(0, np.cumsum(lengths))
    matrix = sparse.csr_array((values, columns, starts), (len(cells), len(indices)))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Pairs(matrix, indices.astype(np.int64))
