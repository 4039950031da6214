"""Spreadsheets: .xlsx, .xls, .xlsb and .ods."""

import io
import re
import zipfile
from collections.abc import Sequence
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from separatrix._core.errors import DataError
from separatrix._tables import limits
from separatrix._tables.cells import normal_form
from separatrix._tables.readers.delimited import table_of
from separatrix._tables.readers.header import MAX_TITLE_ROWS
from separatrix._tables.readers.records import CELL_MARK, Records
from separatrix._tables.table import ReadOptions, Table, TrainingHints, listing, quoted

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
_FILLED = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')
# A time of day or a duration comes as a date at the start of the spreadsheet's calendar.
_DAY_ZERO = "1899-12-31"
_SPAN = rf"^(?:{_DAY_ZERO}|1900-01-(?<days>[0-9]{{2}})) (?<hours>[0-9]{{2}})(?<rest>:[0-9:.]+)$"


def is_excel(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_excel(
    data: bytes,
    source: str,
    options: ReadOptions,
    expected: Sequence[str],
    notes: list[str],
    earlier: TrainingHints,
) -> Table:
    try:
        _check_size(data, source)
        book = fastexcel.read_excel(data)
        name = _choose_sheet(book, source, options.sheet, expected, notes)
        text, numbers = (_load(book, name, dtype) for dtype in ("string", "float"))
        # Only a number cell, and not text that looks like one, can be read as true or false.
        booleans = _load(book, name, "boolean") if options.decimal == "," else None
    except DataError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise DataError(
            f"{source} cannot be read as a workbook ({str(error).splitlines()[:1]}). It may be"
            " damaged, locked with a password, or another kind of archive. Save it again."
        ) from None
    if text.is_empty():
        raise DataError(f"{source}: sheet {quoted(name)} is empty. Give another --sheet.")
    cells = [_as_shown(_restore_digits(*pair)) for pair in zip(text, numbers, strict=True)]
    if booleans is not None:
        cells = [
            column.zip_with(boolean.is_null(), column.str.replace(".", ",", literal=True))
            for column, boolean in zip(cells, booleans, strict=True)
        ]
    joined = (
        pl.DataFrame(cells)
        .select(pl.concat_str(pl.all().fill_null(""), separator=CELL_MARK))
        .to_series()
    )
    records = Records(joined, np.arange(1, len(joined) + 1), "row")
    # A number cell comes with a decimal point, as in a file of commas.
    return table_of(records, source, options, expected, notes, ",", earlier)


def _load(book: Any, name: str, dtype: str) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
    frame: pl.DataFrame = sheet.to_polars()
    return frame


def _restore_digits(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore the digits that reading a number cell as text loses: 1.234e-12 comes as "0"."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return (
        numbers.cast(pl.String).zip_with(rounded, text).str.replace_all(CELL_MARK, "", literal=True)
    )


def _as_shown(text: pl.Series) -> pl.Series:
    """Write a day without its midnight, and a time without its day, as a CSV file has them."""
    if text.str.starts_with(_DAY_ZERO).any():
        parts = text.str.extract_groups(_SPAN).struct.unnest()
        hours = 24 * parts["days"].cast(pl.Int64).fill_null(0) + parts["hours"].cast(pl.Int64)
        spans = hours.cast(pl.String).str.zfill(2) + parts["rest"]
        text = text.zip_with(spans.is_null(), spans)
    return text.str.strip_suffix(" 00:00:00")


def _choose_sheet(
    book: Any, source: str, wanted: str | None, expected: Sequence[str], notes: list[str]
) -> str:
    """Take the user's sheet, or else the one with most of the expected names, and most cells."""
    names: list[str] = book.sheet_names
    if wanted is not None:
        matches = [
            name for name in names if name == wanted or normal_form(name) == normal_form(wanted)
        ]
        if not matches and wanted.isdecimal():
            matches = [name for k, name in enumerate(names, 1) if str(k) == wanted]
        if not matches:
            raise DataError(f"{source} has no sheet {quoted(wanted)}. It has {listing(names)}.")
        return matches[0]
    if len(names) == 1:
        return names[0]

    def sheet_score(name: str) -> tuple[bool, int, int]:
        sheet = book.load_sheet(name, header_row=None, n_rows=MAX_TITLE_ROWS, dtypes="string")
        top = {normal_form(cell) for column in sheet.to_polars() for cell in column.drop_nulls()}
        found = sum(normal_form(column) in top for column in expected)
        return sheet.visible == "visible", found, sheet.total_height * sheet.width

    chosen = max(names, key=sheet_score)
    notes.append(f"Read sheet {quoted(chosen)}, of {listing(names)} (see --sheet).")
    return chosen


def _check_size(data: bytes, source: str) -> None:
    """Check the size first, since fastexcel allocates the full rectangle of a sheet."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(sum(part.file_size for part in archive.infolist()), source)
        for part in archive.namelist():
            with archive.open(part) as stream:
                extent = _EXTENT.search(stream.read(4096))
            if not extent or _fits(extent[1], int(extent[2])):
                continue
            # Formatting alone stretches the extent that a sheet declares, and takes no room.
            column, row = b"A", 1
            for cell in _FILLED.finditer(archive.read(part)):
                column, row = max(column, cell[1], key=_column_number), max(row, int(cell[2]))
            if not _fits(column, row):
                raise DataError(
                    f"{source} has a sheet whose cells reach column {column.decode()} and row"
                    f" {row:,}, which is above the limit of {limits.MAX_BYTES // 8:,} cells."
                    " Delete the stray ones, or save the table as CSV."
                )


def _fits(column: bytes, row: int) -> bool:
    return 8 * _column_number(column) * row <= limits.MAX_BYTES


def _column_number(column: bytes) -> int:
    return sum(int(26**k) * (letter - 64) for k, letter in enumerate(column[::-1]))
