"""Spreadsheets: .xlsx, .xls, .xlsb and .ods."""

import io
import re
import zipfile
from collections.abc import Sequence
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from separatrix._errors import DataError
from separatrix._tables import limits
from separatrix._tables.cells import key_of
from separatrix._tables.delimited import table_of
from separatrix._tables.header import MOST_TITLE_ROWS
from separatrix._tables.records import JOINT, Records
from separatrix._tables.table import Earlier, ReadOptions, Table, listing, quoted

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')


def read_excel(
    data: bytes, source: str, options: ReadOptions, expected: Sequence[str], earlier: Earlier
) -> Table:
    notes: list[str] = []
    try:
        _check_size(data, source)
        book = fastexcel.read_excel(data)
        name = _choose_sheet(book, source, options.sheet, expected, notes)
        text, numbers = (_load(book, name, dtype) for dtype in ("string", "float"))
    except DataError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise DataError(
            f"{source} cannot be read as a workbook ({str(error).splitlines()[:1]}). It may be"
            " damaged, locked with a password, or another kind of archive. Save it again."
        ) from None
    if text.is_empty():
        raise DataError(f"{source}: sheet {quoted(name)} is empty. Give another --sheet.")
    cells = pl.DataFrame([_exact(*pair) for pair in zip(text, numbers, strict=True)])
    joined = cells.select(pl.concat_str(pl.all().fill_null(""), separator=JOINT)).to_series()
    records = Records(joined, np.arange(1, len(joined) + 1), "row")
    # A number cell comes with a decimal point, as in a file of commas.
    return table_of(records, source, options, expected, notes, ",", earlier)


def _load(book: Any, name: str, dtype: str, rows: int | None = None) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)
    return pl.DataFrame(sheet)


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore the digits that reading a number cell as text loses: 1.234e-12 comes as "0"."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).str.replace_all(JOINT, "", literal=True)


def _choose_sheet(
    book: Any, source: str, wanted: str | None, expected: Sequence[str], notes: list[str]
) -> str:
    """Take the user's sheet, or else the one with most of the expected names, and most cells."""
    names: list[str] = book.sheet_names
    if wanted is not None:
        matches = [name for name in names if name == wanted or key_of(name) == key_of(wanted)]
        if not matches and wanted.isdecimal():
            matches = [name for k, name in enumerate(names, 1) if str(k) == wanted]
        if not matches:
            raise DataError(f"{source} has no sheet {quoted(wanted)}. It has {listing(names)}.")
        return matches[0]
    if len(names) == 1:
        return names[0]

    def promise(name: str) -> tuple[bool, int, int]:
        sheet = book.load_sheet(name, header_row=None, n_rows=MOST_TITLE_ROWS, dtypes="string")
        top = {key_of(cell) for column in pl.DataFrame(sheet) for cell in column.drop_nulls()}
        found = sum(key_of(column) in top for column in expected)
        return sheet.visible == "visible", found, sheet.total_height * sheet.width

    chosen = max(names, key=promise)
    notes.append(f"Read sheet {quoted(chosen)}, of {listing(names)} (see --sheet).")
    return chosen


def _check_size(data: bytes, source: str) -> None:
    """The reader unpacks a sheet whole and lays out its full rectangle, so look first."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(sum(part.file_size for part in archive.infolist()), source)
        for part in archive.namelist():
            with archive.open(part) as stream:
                extent = _EXTENT.search(stream.read(4096))
            if extent:
                columns = sum(26**k * (letter - 64) for k, letter in enumerate(extent[1][::-1]))
                limits.check_bytes(8 * columns * int(extent[2]), source)
