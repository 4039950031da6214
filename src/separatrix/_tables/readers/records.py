"""Splitting delimited text into records. A record spans several lines if a quoted cell does."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from separatrix._core.errors import DataError, ParameterError
from separatrix._core.types import Ints
from separatrix._tables import limits

# A comma comes last, because it also turns up as the decimal mark of the other dialects.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
# Separates the cells of a parsed record. No cell holds it, since decoding drops NULs.
CELL_MARK = "\0"
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2**20
_MAX_PARSED_COLUMNS = 1000  # Polars' reader has a cost for each column.


class Records(NamedTuple):
    text: pl.Series  # each record's cells, joined by CELL_MARK
    lines: Ints  # the line on which each starts
    unit: str = "line"  # what messages call a record


class NonBlank(NamedTuple):
    """The records that are not blank."""

    text: pl.Series
    lines: Ints
    counts: Ints  # the number of cells in each
    used: Ints  # the same, without trailing blank cells
    blank: Ints  # the indices of the blank records

    @classmethod
    def of(cls, records: Records) -> "NonBlank":
        trimmed = records.text.str.replace(r"[\s\x00]+$", "")
        is_blank = (trimmed == "").to_numpy()
        kept = np.flatnonzero(~is_blank)
        text, used = records.text.gather(kept), cell_counts(trimmed.gather(kept))
        return cls(text, records.lines[kept], cell_counts(text), used, np.flatnonzero(is_blank))


def cell_counts(text: pl.Series) -> Ints:
    return text.str.count_matches(CELL_MARK, literal=True).to_numpy().astype(np.int64) + 1


def parse_separator(sep: str) -> str:
    """Return the character that --sep stands for. It may be a name, such as "tab"."""
    sep = {"\\t": "\t", **{name: char for char, name in SEPARATORS.items()}}.get(sep, sep)
    if len(sep) != 1 or sep in '"\r\n':
        raise ParameterError(f"--sep must be one character, 'tab' or 'space', not {sep!r}.")
    return sep


def sniff_separator(lines: pl.Series) -> str | None:
    """Return the separator that gives the most rows the same width, or None for one column."""
    sample: list[str] = []
    size = 0
    for line in lines.head(5 * _SAMPLE_LINES):
        if line.strip() and size < _SAMPLE_CHARACTERS and len(sample) < _SAMPLE_LINES:
            sample.append(line[:_SAMPLE_CHARACTERS])
            size += len(line)
    best, best_share = None, 0.0
    for separator in SEPARATORS:
        if separator == " " and best is not None:
            break
        text = (_single_spaced(line) for line in sample) if separator == " " else sample
        widths = [len(row) for row in _reader(text, separator) if len(row) > 1]
        if widths:
            share = Counter(widths).most_common(1)[0][1] / len(sample)
            enough = share > 0.7 if separator == " " else len(widths) >= len(sample) / 4
            if enough and share > best_share:
                best, best_share = separator, share
    return best


def split_records(lines: pl.Series, separator: str | None, source: str, first: int = 1) -> Records:
    """Split lines of any shape into cells. Only a file with quotes needs the slower `csv` module.

    `first` is the number of the first line.
    """
    if separator == " ":
        lines = lines.str.strip_chars().str.replace_all(r"[ \t]+", " ")
    if not lines.str.contains('"', literal=True).any():
        if separator is not None:
            lines = lines.str.replace_all(separator, CELL_MARK, literal=True)
        return Records(lines, first + np.arange(len(lines)))
    separator = separator or "\x1f"
    text = [line + "\n" for line in lines.to_list()]
    reader = _reader(text, separator)
    records, starts, done = [], [], 0
    try:
        for row in reader:
            end: int = reader.line_num  # type: ignore[attr-defined]
            if end > done + 1 or (row and row[-1].endswith("\n")):
                # A stray quote would swallow the lines after it, so these must be well formed.
                next(_reader(text[done:end], separator, strict=True))
            records.append(CELL_MARK.join(row))
            starts.append(done + first)
            done = end
    except csv.Error:
        raise DataError(
            f"{source}, line {done + first}: a quotation mark opens a cell and nothing closes it."
            ' Close it, and write a quotation mark inside a cell as "".'
        ) from None
    return Records(pl.Series(records, dtype=pl.String), np.array(starts))


def parse_regular_lines(text: str, separator: str, names: list[str]) -> pl.DataFrame | None:
    """Return the stripped cells, or None unless each line is one record of a cell a name.

    Polars reports no line numbers, and pads a short row with nulls. It also rejects a quote in an
    unquoted cell (5" pipe) or after a space. Such text is left to `split_records`.
    """
    half = limits.MAX_LINE_LENGTH // 2  # A line that is too long covers a whole step of this size.
    if any(text.find("\n", k, k + half) < 0 for k in range(0, len(text) - half + 1, half)):
        return None
    ends, whole = pl.escape_regex(separator) + r"\n", pl.Series([text])

    def all_cells_match(cell: str) -> bool:
        return bool(whole.str.contains(f"^(?:{cell})(?:[{ends}](?:{cell}))*$").item())

    # To look for spaces around cells is several times quicker than to strip them.
    edge, plain_edge = r'(?:[^"\s]|"")', rf'[^"\s{ends}]'
    is_bare = text.isascii() and not any(c in text for c in '"\t\v\f'.replace(separator, ""))
    if is_bare and " " in text:
        is_bare = (
            " " not in (text[0], text[-1]) and not whole.str.contains(f"[{ends}] | [{ends}]")[0]
        )
    is_stripped = is_bare or all_cells_match(
        rf'"{edge}(?:(?:[^"\n]|"")*{edge})?"|{plain_edge}(?:[^"{ends}]*{plain_edge})?|'
    )
    if not is_stripped and '"' in text and not all_cells_match(rf'"(?:[^"\n]|"")*"|[^"{ends}]*'):
        return None
    if len(names) > _MAX_PARSED_COLUMNS:
        lines = (whole.str.replace_all('"[^"]*"', "").item() if '"' in text else text).split("\n")
        if any(line.count(separator) != len(names) - 1 for line in lines):
            return None
        # With the separator as the end of a line, all the cells come as one column.
        column = _parsed(f'"0"\n{text}\n'.replace("\n", separator), "\n", separator, is_stripped)
        if column is None or column.height != len(lines) * len(names):
            return None
        return frame_of_rows(column.to_series(), names)
    # Our own header sets the width, and keeps Polars from taking "x^" for a zlib signature.
    header = separator.join(f'"{k}"' for k in range(len(names)))
    if (cells := _parsed(f"{header}\n{text}\n", separator, "\n", is_stripped)) is None:
        return None
    if cells[:, -1].has_nulls():  # Is the last cell blank, or is the row short?
        unquoted = whole.str.replace_all('"[^"]*"', "").item()
        if unquoted.count(separator) != (text.count("\n") + 1) * (len(names) - 1):
            return None
    cells.columns = names
    return cells


def _parsed(text: str, separator: str, line_end: str, is_stripped: bool) -> pl.DataFrame | None:
    try:
        cells = pl.read_csv(
            text.encode(), separator=separator, eol_char=line_end, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    stripped = pl.all().str.strip_chars()
    return cells if is_stripped else cells.select(pl.when(stripped != "").then(stripped))


def frame_of_rows(cells: pl.Series, names: list[str]) -> pl.DataFrame:
    """Return a frame of cells that are given row after row."""
    height = len(cells) // len(names)
    cells = cells.rechunk().gather(
        np.arange(len(cells), dtype=np.uint32).reshape(height, len(names)).T.ravel()
    )
    return pl.DataFrame([cells.slice(k * height, height).alias(n) for k, n in enumerate(names)])


def split_line(line: str, separator: str) -> list[str]:
    return next(_reader([line], separator))


def lines_before_last_record(lines: list[str], separator: str | None) -> int:
    """Count the lines of all records but the last, which may end inside a quoted cell."""
    plain = (line.replace("\0", "").lstrip("\ufeff" * (k == 0)) for k, line in enumerate(lines))
    reader: Any = _reader(
        map(_single_spaced, plain) if separator == " " else plain, separator or "\x1f"
    )
    ends = deque((reader.line_num for _ in reader), maxlen=2)
    return int(ends[0]) if len(ends) == 2 else 0


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_LENGTH))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _single_spaced(line: str) -> str:
    return re.sub(r"[ \t]+", " ", line.strip())
