"""CSV and its relatives, as people save them: with titles, blank rows, totals and footnotes."""

import re
from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import polars as pl

from separatrix._errors import DataError
from separatrix._tables import limits
from separatrix._tables.cells import as_text, key_of, looks_like_a_value
from separatrix._tables.header import column_names, find_start
from separatrix._tables.records import (
    JOINT,
    SEPARATORS,
    Records,
    named_separator,
    sniff_separator,
    split_records,
)
from separatrix._tables.table import Earlier, ReadOptions, Table, counted
from separatrix._types import Array, Ints

_SAMPLE_ROWS, _SAMPLE_CELLS = 300, 30_000
_TOTAL = re.compile(r"[\s\0]*((grand )?totals?|sum|summe|gesamt):?\s*\0", re.IGNORECASE)


def read_delimited(
    lines: pl.Series,
    source: str,
    options: ReadOptions,
    expected: Sequence[str],
    notes: list[str],
    earlier: Earlier,
) -> Table:
    declared = re.fullmatch(r'"?sep=(.)"?\W*', lines[0])  # Excel's convention
    if declared:
        lines = lines.clone().scatter(0, "")
    if options.sep or declared:
        separator: str | None = named_separator(options.sep or (declared[1] if declared else ""))
    elif earlier.sep and earlier.sep not in SEPARATORS and earlier.sep in lines[0]:
        separator = named_separator(earlier.sep)  # One that sniffing does not try.
    elif len(expected) > 1 and key_of(lines[0].strip('"')) in map(key_of, expected):
        separator = None
    else:
        separator = sniff_separator(lines)
    if separator not in (",", None):
        notes.append(
            f"Cells are separated by {SEPARATORS.get(separator, separator)!r} (see --sep)."
        )
    records = split_records(lines, separator, source)
    return table_of(records, source, options, expected, notes, separator, earlier)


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
    # `used` counts cells up to the last that holds anything.
    trimmed = records.text.str.replace(r"[\s\x00]+$", "")
    kept = np.flatnonzero((trimmed != "").to_numpy())
    if len(kept) == 0:
        raise DataError(f"{source} is empty. Check that the export finished.")
    text, lines = records.text.gather(kept), records.lines[kept]
    counts, used = _cell_counts(text), _cell_counts(trimmed.gather(kept))
    width = _width(counts, used, source)

    sample = text.head(max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // width), 60)).to_list()
    rows = [[cell.strip() for cell in record.split(JOINT, width + 50)] for record in sample]
    start, named = find_start(rows, width, expected, options.header, earlier.words)
    if not named and (narrowest := int(counts[start:].min())) in earlier.widths:
        width = max(width, narrowest)  # Matched by position, a blank last column still counts.
    head = rows[start][:width] if named else [""] * width
    may_have_names = options.header or (options.header is None and not named)
    if start and may_have_names and _lacks_a_name_for_row_names(rows, start, width):
        start, named, head = start - 1, True, ["", *rows[start - 1]]
    fits = (counts >= width) & (used <= width)
    if not named and (used[:start] > 1).any():
        _refuse(source, lines, counts, int(np.argmax(used[:start] > 1)), width)
    if start:
        notes.append(f"Skipped {counted(start, 'title row')} above line {lines[start]}.")
    if not named:
        notes.append("There is no header, so columns are named column_1 and on (see --header).")

    body = np.arange(len(text)) >= start + named
    body &= ~_asides(text, lines, used, fits, body, notes)
    if named:
        repeats = body & (text == text[start]).to_numpy()
        if repeats.any() and not all(map(looks_like_a_value, head)):
            notes.append(f"Skipped the header where it recurs, first on line {lines[repeats][0]}.")
            body &= ~repeats
    if (body & ~fits).any():
        _refuse(source, lines, counts, int(np.argmax(body & ~fits)), width)
    if not body.any():
        raise DataError(f"{source} has column names but no rows. Check that the export finished.")

    cells = text.filter(body).str.split(JOINT).list.head(width).explode()
    names = column_names(head, notes)
    frame = pl.DataFrame({n: as_text(cells.gather_every(width, k)) for k, n in enumerate(names)})
    target = None if named else names[-1]
    table = Table(
        source, frame, options, lines[body], records.unit, separator, named, target, notes
    )
    # A row of empty cells, unlike an empty line, may be a case of which nothing is known.
    blank = np.flatnonzero((trimmed == "").to_numpy())
    gaps = records.lines[blank[_cell_counts(records.text.gather(blank)) >= width]]
    table.memo["gaps"] = gaps[(gaps > lines[start]) & (gaps < table.positions[-1])]
    return table


def _cell_counts(text: pl.Series) -> Ints:
    return text.str.count_matches(JOINT, literal=True).to_numpy().astype(np.int64) + 1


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


def _asides(
    text: pl.Series, lines: Ints, used: Ints, fits: Array, body: Array, notes: list[str]
) -> Array:
    """Mark the comments, footnotes and totals that lie in or under the table."""
    aside = body & ~fits & text.str.contains(r"^\s*(#|```)").to_numpy()
    last = len(text) - 1

    def is_footnote(row: int) -> bool:
        is_sparse_row = fits[row] and looks_like_a_value(text[row].partition(JOINT)[0].strip())
        return bool(used[row] == 1 and used.max() > 2 and not is_sparse_row)

    while last > 0 and body[last] and (aside[last] or is_footnote(last)):
        last -= 1
    # Without a blank line above it, a short last row may be what is left of a cut-off file.
    if last + 1 < len(text) and lines[last + 1] > lines[last] + 1 and body[last]:
        aside[last + 1 :] = True
    for row in np.flatnonzero(body & ~aside)[-1:].tolist():
        total = _TOTAL.match(text[row])
        aside[row] = bool(total and text.str.starts_with(total[0]).sum() == 1)
    if aside.any():
        notes.append(
            f"Skipped {counted(int(aside.sum()), 'line')} of comments, totals or footnotes,"
            f" from line {lines[aside][0]}."
        )
    return np.asarray(aside)


def _refuse(source: str, lines: Ints, counts: Ints, row: int, width: int) -> NoReturn:
    advice = "Quote cells that hold the separator" if counts[row] > width else "Complete the line"
    raise DataError(
        f"{source}, line {lines[row]}: found {counted(int(counts[row]), 'cell')} where the table"
        f" has {width}. {advice}, or give the right --sep."
    )
