"""From a path or a frame to a table, whatever its format."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from separatrix._core.errors import DataError, ParameterError
from separatrix._core.forks import require_polars
from separatrix._core.paths import expanded
from separatrix._tables.cells import declared_levels, text_of
from separatrix._tables.columns.kinds import infer_column
from separatrix._tables.columns.raw import RawColumn, in_turn
from separatrix._tables.names import find_column
from separatrix._tables.readers.arff import is_arff, read_arff
from separatrix._tables.readers.delimited import read_delimited
from separatrix._tables.readers.excel import is_excel, read_excel
from separatrix._tables.readers.folders import (
    align_columns,
    concat_tables,
    files_in,
    with_partition_keys,
)
from separatrix._tables.readers.formats import Format, check_options
from separatrix._tables.readers.frames import table_of_frame
from separatrix._tables.readers.json_lines import is_json, read_json
from separatrix._tables.readers.libsvm import is_libsvm, read_libsvm
from separatrix._tables.readers.parquet import is_parquet, read_parquet
from separatrix._tables.readers.python_rows import as_columns
from separatrix._tables.readers.text import decode, first_lines, read_bytes, split_lines
from separatrix._tables.table import NoRows, ReadOptions, Table, TrainingHints, listing, quoted


def open_table(
    data: Any,
    options: ReadOptions,
    expected: Sequence[str] = (),
    libsvm: bool = False,
    earlier: TrainingHints | None = None,
) -> Table:
    """Read a file or a folder of them, or wrap a frame.

    `expected` are the column names that the caller will look for, which helps to find a header;
    `libsvm` says that the caller needs that format.
    """
    require_polars()
    if isinstance(data, Table):
        return data
    earlier = earlier or TrainingHints()
    if not isinstance(data, str | os.PathLike):
        notes = check_options("a frame", "The table", options, earlier)
        return table_of_frame(as_columns(data), options, "The table", notes)
    path = os.fsdecode(data)
    if path != "-" and expanded(path).is_dir():
        return _read_folder(path, options, expected, earlier)
    source = "Standard input" if path == "-" else path
    return read_file(path, source, options, expected, libsvm, earlier)


def _read_folder(
    folder: str, options: ReadOptions, expected: Sequence[str], earlier: TrainingHints
) -> Table:
    tables: list[Table] = []
    notes: list[str] = []
    for name in files_in(folder, notes):
        try:
            table = with_partition_keys(
                read_file(name, name, options, expected, False, earlier), folder
            )
        except NoRows:
            notes.append(f"Skipped a file with no rows: {name}.")
            continue
        tables.append(align_columns(tables[0] if tables else table, table))
        notes += table.notes
        expected = tables[0].frame.columns if tables[0].named else expected
    if not tables:
        raise DataError(f"{folder} has no rows. Check that the export finished.")
    gaps = [line for table in tables for line in table.memo.get("gaps", ())]
    return replace(
        concat_tables(tables, folder), notes=list(dict.fromkeys(notes)), memo={"gaps": gaps}
    )


def read_file(
    path: str,
    source: str,
    options: ReadOptions,
    expected: Sequence[str],
    libsvm: bool,
    earlier: TrainingHints,
) -> Table:
    content, notes = read_bytes(path, source), list[str]()

    def notes_for(file_format: Format) -> list[str]:
        return notes + check_options(file_format, source, options, earlier)

    if is_excel(content):
        return read_excel(content, source, options, expected, notes_for("a workbook"), earlier)
    if is_parquet(content):
        return read_parquet(content, source, options, notes_for("Parquet"))
    text = decode(content, source, options.encoding, notes, earlier.encoding)
    del content
    if is_json(text):
        return read_json(text, source, options, expected, notes_for("JSON"))
    head = first_lines(text, source)
    if is_arff(head):
        return read_arff(split_lines(text, source), source, options, notes_for("ARFF"))
    if libsvm or (options.sep is None and is_libsvm(head)):
        return read_libsvm(split_lines(text, source), source, options, notes_for("LIBSVM"))
    notes = notes_for("delimited text")
    return read_delimited(text, head, source, options, expected, notes, earlier)


def forced_kinds(table: Table, text: Sequence[str] = ()) -> dict[str, str]:
    """Return the kinds that the user has given to columns."""
    kinds: dict[str, str] = {}
    for name in table.options.numeric:
        kinds[find_column(table, name, "--numeric")] = "number"
    for name in table.options.categorical:
        if kinds.setdefault(find_column(table, name, "--categorical"), "category") == "number":
            raise ParameterError(f"Give {quoted(name)} to --numeric or --categorical, not both.")
    if both := [name for name in text if name in kinds]:
        raise ParameterError(
            f"Give {listing(both)} to only one of --text, --numeric and --categorical."
        )
    return kinds | dict.fromkeys(text, "text")


def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    dates: str | None = None,
    na: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
) -> pl.DataFrame:
    """Read a table file as the command does, and return it with typed columns.

    Whatever is not given is inferred from the file. Where a file could mean two things, a
    `DataError` names the cell and the argument that settles it. An argument that the file's format
    has no use for, such as `sheet` for CSV, is refused.

    Parameters
    ----------
    path : str or path
        CSV, Excel, Parquet, ARFF, JSON Lines or LIBSVM, perhaps compressed; "-" is standard input.
        A folder stands for its CSV or Parquet files, one below another, with its partitions.
    sep : str, optional
        The character between cells, or "tab" or "space".
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The text encoding.
    header : bool, optional
        Whether the first row holds names.
    sheet : str or int, optional
        The sheet of a workbook, by name or counting from 1.
    dates : {"dmy", "mdy"}, optional
        The order of a date such as 01/02/2024.
    na : list of str
        Further spellings of a missing value.
    categorical, numeric : list of str
        Columns to read as categories, or as numbers with any text in them missing.

    Returns
    -------
    polars.DataFrame
        A LIBSVM file gives a column `label`, and a column `features` of (index, value) lists.

    Examples
    --------
    >>> from separatrix import read_table
    >>> read_table("examples/penguins.csv").shape
    (344, 8)
    """
    name = None if sheet is None else str(sheet)
    options = ReadOptions(sep, decimal, encoding, header, name, dates, na, categorical, numeric)
    table = open_table(path, options)
    forced = forced_kinds(table)
    columns = in_turn(RawColumn(table, name, forced.get(name)) for name in table.names)
    return pl.DataFrame(list(map(_typed, columns)))


def _typed(raw: RawColumn) -> pl.Series:
    table, name, forced, cells = raw.table, raw.name, raw.forced, raw.cells
    if isinstance(cells.dtype, pl.Enum) and not table.typed:
        cells = cells.cast(pl.Categorical)
    if cells.dtype != pl.String and forced is None:
        if not table.options.na or cells.dtype.is_nested():
            return cells
        is_kept = text_of(table, name, False, declared_levels(cells)).is_not_null()
        return pl.select(pl.when(is_kept).then(cells)).to_series().alias(name)
    return infer_column(raw).to_series(raw)
