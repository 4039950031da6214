"""CSV and its relatives, as people save them: with titles, blank rows, totals and footnotes."""

import re
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np
import polars as pl

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Ints
from separatrix._tables import limits
from separatrix._tables.cells import as_text, key_of, looks_like_a_value
from separatrix._tables.readers.header import column_names, find_start
from separatrix._tables.readers.records import (
    CELL_MARK,
    SEPARATORS,
    Records,
    parse_separator,
    sniff_separator,
    split_records,
)
from separatrix._tables.table import Counted, Earlier, NoRows, ReadOptions, Table, counted

_SAMPLE_ROWS, _SAMPLE_CELLS = 300, 30_000
_MAX_COMMENTS = 500
_DECLARATION = re.compile(r'"?sep=(.)"?\W*')  # Excel's convention
_TOTAL = r"(?i)^[\s\x00]*(?:(?:grand )?totals?|sum|summe|gesamt):?\s*\x00"


class Layout(NamedTuple):
    """What the top of a file shows about all its rows."""

    separator: str | None
    names: list[str]
    named: bool
    header: str | None  # the record that is skipped if it recurs
    top: int  # the line of the header, or else of the first row
    fullest: int  # the most cells that a record uses


class _Filled(NamedTuple):
    """The records that hold anything."""

    text: pl.Series
    lines: Ints
    counts: Ints  # of cells
    used: Ints  # of cells, up to the last that holds anything
    blank: Ints  # the places of the other records

    @classmethod
    def of(cls, records: Records) -> "_Filled":
        trimmed = records.text.str.replace(r"[\s\x00]+$", "")
        is_blank = (trimmed == "").to_numpy()
        kept = np.flatnonzero(~is_blank)
        text, used = records.text.gather(kept), _cell_counts(trimmed.gather(kept))
        return cls(text, records.lines[kept], _cell_counts(text), used, np.flatnonzero(is_blank))


def read_delimited(
    lines: pl.Series,
    source: str,
    options: ReadOptions,
    expected: Sequence[str],
    notes: list[str],
    earlier: Earlier,
) -> Table:
    separator = choose_separator(lines, options, expected, notes, earlier)
    records = split_records(without_preamble(lines, notes), separator, source)
    return table_of(records, source, options, expected, notes, separator, earlier)


def without_preamble(lines: pl.Series, notes: list[str]) -> pl.Series:
    """Blank a first line that only names the separator, or else a block of comments.

    Comments may outnumber the rows by which a table is judged. The last stays: it may be a header.
    """
    if _DECLARATION.fullmatch(lines[0]):
        return lines.clone().scatter(0, "")
    top = lines.head(_MAX_COMMENTS)
    end = int(np.argmin(top.str.contains(r"^#([\s#]|$)|^\s*$").to_numpy()))
    comments = top.head(end).str.starts_with("#").arg_true()[:-1]
    if len(comments) == 0:
        return lines
    notes.append(f"Skipped {counted(len(comments), 'line')} of comments at the top.")
    return lines.clone().scatter(comments, "")


def choose_separator(
    lines: pl.Series,
    options: ReadOptions,
    expected: Sequence[str],
    notes: list[str],
    earlier: Earlier,
) -> str | None:
    declared = _DECLARATION.fullmatch(lines[0])
    if options.sep or declared:
        separator: str | None = parse_separator(options.sep or (declared[1] if declared else ""))
    elif earlier.sep and earlier.sep not in SEPARATORS and earlier.sep in lines[0]:
        separator = parse_separator(earlier.sep)  # One that sniffing does not try.
    elif len(expected) > 1 and key_of(lines[0].strip('"')) in map(key_of, expected):
        separator = None
    else:
        separator = sniff_separator(without_preamble(lines, []))
    if separator not in (",", None):
        notes.append(
            f"Cells are separated by {SEPARATORS.get(separator, separator)!r} (see --sep)."
        )
    return separator


def table_of(
    records: Records,
    source: str,
    options: ReadOptions,
    expected: Sequence[str],
    notes: list[str],
    separator: str | None,
    earlier: Earlier,
) -> Table:
    """Find the table among the records, and insist that all its rows have the same width."""
    filled = _Filled.of(records)
    layout = find_layout(records, source, options, expected, notes, separator, earlier, filled)
    table = rows_of(records, source, options, notes, layout, filled=filled)
    if table.frame.height == 0:
        raise NoRows(f"{source} has column names but no rows. Check that the export finished.")
    return table


def find_layout(
    records: Records,
    source: str,
    options: ReadOptions,
    expected: Sequence[str],
    notes: list[str],
    separator: str | None,
    earlier: Earlier,
    filled: _Filled | None = None,
) -> Layout:
    text, lines, counts, used, _ = filled or _Filled.of(records)
    if len(text) == 0:
        raise NoRows(f"{source} is empty. Check that the export finished.")
    width = _width(counts, used, source)

    sample = text.head(max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // width), 60)).to_list()
    rows = [[cell.strip() for cell in record.split(CELL_MARK, width + 50)] for record in sample]
    start, named = find_start(rows, width, expected, options.header, earlier.words)
    if not named and (narrowest := int(counts[start:].min())) in earlier.widths:
        width = max(width, narrowest)  # Matched by position, a blank last column still counts.
    head = rows[start][:width] if named else [""] * width
    may_have_names = options.header or (options.header is None and not named)
    if start and may_have_names and _lacks_a_name_for_row_names(rows, start, width):
        start, named, head = start - 1, True, ["", *rows[start - 1]]
    may_be_rows = (used[:start] > 1) & ~text[:start].str.starts_with("# ").to_numpy()
    if not named and may_be_rows.any():
        _refuse(source, lines, counts, int(np.argmax(may_be_rows)), width)
    if start:
        notes.append(f"Skipped {counted(start, 'title row')} above line {lines[start]}.")
    if not named:
        notes.append("There is no header, so columns are named column_1 and on (see --header).")
    header = (
        _tight(text[start : start + 1])[0]
        if named and not all(map(looks_like_a_value, head))
        else None
    )
    names = column_names(head, notes)
    return Layout(separator, names, named, header, int(lines[start]), int(used.max()))


def rows_of(
    records: Records,
    source: str,
    options: ReadOptions,
    notes: list[str],
    layout: Layout,
    *,
    is_last: bool = True,
    is_block: bool = False,
    filled: _Filled | None = None,
) -> Table:
    """Return the rows among the records: all a file's, or a block of them."""
    filled = filled or _Filled.of(records)
    text, lines, counts, used, blank = filled
    names, width = layout.names, len(layout.names)
    fits, body = (counts >= width) & (used <= width), lines >= layout.top + layout.named
    totals = text.str.extract(_TOTAL, 0)
    aside = body & ~fits & text.str.contains(r"^\s*(#|```)").to_numpy()
    if is_last and len(text):
        _mark_the_end(filled, layout, fits, body, totals, aside)
    if aside.any():
        after = f" of comments, totals or footnotes, from line {lines[aside][0]}."
        notes.append(Counted("Skipped ", int(aside.sum()), "line", after))
    body &= ~aside
    if (
        layout.header is not None
        and (repeats := body & (_tight(text) == layout.header).to_numpy()).any()
    ):
        after = f" where the header recurs, from line {lines[repeats][0]}."
        notes.append(Counted("Skipped ", int(repeats.sum()), "line", after))
        body &= ~repeats
    if (body & ~fits).any():
        _refuse(source, lines, counts, int(np.argmax(body & ~fits)), width)

    cells = (
        text.filter(body).str.split(CELL_MARK).list.head(width).explode().head(width * body.sum())
    )
    frame = pl.DataFrame({n: as_text(cells.gather_every(width, k)) for k, n in enumerate(names)})
    target = None if layout.named else names[-1]
    place = lines[body], records.unit
    table = Table(source, frame, options, *place, layout.separator, layout.named, target, notes)
    # A row of empty cells, unlike an empty line, may be a case of which nothing is known.
    gaps = records.lines[blank[_cell_counts(records.text.gather(blank)) >= width]]
    end = table.positions.max(initial=0) if is_last else np.inf
    table.memo["gaps"] = gaps[(gaps > layout.top) & (gaps < end)]
    if is_block:
        table.memo["decisions"] = {
            (word, "total", answer)
            for answer, rows in (("data", body), ("a total", aside))
            for word in totals.filter(rows).drop_nulls().unique()
        }
    return table


def _tight(text: pl.Series) -> pl.Series:
    """Drop spaces, some of which are kept only in a block that has no quotes."""
    return text.str.replace_all(" ", "", literal=True)


def _cell_counts(text: pl.Series) -> Ints:
    return text.str.count_matches(CELL_MARK, literal=True).to_numpy().astype(np.int64) + 1


def _width(counts: Ints, used: Ints, source: str) -> int:
    """Return the usual number of cells, less any at the end that no row fills."""
    limits.check_columns(int(counts.max()), source)
    votes = np.bincount(counts)
    if len(votes) > 2:
        votes[1] = 0  # Titles and footnotes may outnumber the rows of a short table.
    tied = votes == votes.max()
    usual = counts[np.argmax(tied[counts])]
    return int(min(usual, max(used[counts == usual].max(), used[0] if used[0] < usual else 0)))


def _lacks_a_name_for_row_names(rows: Sequence[Sequence[str]], start: int, width: int) -> bool:
    """R writes a header that is one cell short, over a first column of distinct row names."""
    above, below = rows[start - 1], [row[0] for row in rows[start:]]
    all_names = all(cell and not looks_like_a_value(cell) for cell in above)
    counts_rows = below == [str(k + 1) for k in range(len(below))]
    are_names = len(set(below)) == len(below) and not any(map(looks_like_a_value, below))
    return len(above) == width - 1 > 1 and all_names and (counts_rows or are_names)


def _mark_the_end(
    filled: _Filled, layout: Layout, fits: Array, body: Array, totals: pl.Series, aside: Array
) -> None:
    """Add to `aside` the footnotes and the totals that lie under the table."""
    text, lines, _, used, _ = filled
    last, fullest = len(text) - 1, max(used.max(), layout.fullest)

    def is_footnote(row: int) -> bool:
        is_sparse_row = fits[row] and looks_like_a_value(text[row].partition(CELL_MARK)[0].strip())
        return bool(used[row] == 1 and fullest > 2 and not is_sparse_row)

    while last > 0 and body[last] and (aside[last] or is_footnote(last)):
        last -= 1
    # Without a blank line above it, a short last row may be what is left of a cut-off file.
    if last + 1 < len(text) and lines[last + 1] > lines[last] + 1 and body[last]:
        aside[last + 1 :] = True
    for row in np.flatnonzero(body & ~aside)[-1:].tolist():
        aside[row] = bool(totals[row] and text.str.starts_with(totals[row]).sum() == 1)


def _refuse(source: str, lines: Ints, counts: Ints, row: int, width: int) -> NoReturn:
    advice = "Quote cells that hold the separator" if counts[row] > width else "Complete the line"
    raise DataError(
        f"{source}, line {lines[row]}: found {counted(int(counts[row]), 'cell')} where the table"
        f" has {width}. {advice}, or give the right --sep."
    )
