"""JSON Lines, with one object a row, or one JSON list of such objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from separatrix._errors import DataError
from separatrix._tables import limits
from separatrix._tables.cells import as_text
from separatrix._tables.header import column_names
from separatrix._tables.table import ReadOptions, Table

# Numbers stay as they were written, like the cells of any text file.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_BETWEEN = re.compile(r"(?:[\s,\[\]]+|```\w*|(?://|#).*)*+")
_START = re.compile(_BETWEEN.pattern + r'\{\s*("[^"]*"\s*:|\})')


def is_json(text: str) -> bool:
    return _START.match(text) is not None


def read_json(text: str, source: str, options: ReadOptions, notes: list[str]) -> Table:
    columns: dict[str, list[str | None]] = {}
    positions: list[int] = []
    for line, record in _records(text, source):
        for name, cell in _cells(record, ""):
            if name not in columns:
                limits.check_columns(len(columns) + 1, source)
            cells = columns.setdefault(name, [])
            if len(cells) != len(positions):
                cells[len(positions) :] = [None] * (len(positions) - len(cells))
            cells.append(cell)
        positions.append(line)
        limits.check_bytes(8 * len(positions) * len(columns), source)
    if not columns:
        raise DataError(f"{source} holds only empty objects. Check that the export finished.")
    try:
        named = zip(column_names(list(columns), notes), columns.values(), strict=True)
        frame = pl.DataFrame(
            as_text(pl.Series(name, cells + [None] * (len(positions) - len(cells)), pl.String))
            for name, cells in named
        )
    except UnicodeError:
        raise DataError(f"{source} has a \\u escape that is half a character. Mend it.") from None
    return Table(source, frame, options, np.array(positions), "line", ",", notes=notes)


def _records(text: str, source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object, with the line on which it starts."""
    line, seen, end = 1, 0, 0
    while (start := _BETWEEN.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        is_first = end == 0
        line, seen = line + text.count("\n", seen, start), start
        try:
            record, end = _DECODER.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            reason = getattr(error, "msg", "Too deeply nested")
            raise DataError(
                f"{source}, line {line}: this is not JSON ({reason}). Mend it."
            ) from None
        if not isinstance(record, dict):
            raise DataError(f'{source}, line {line}: a row must be an object, such as {{"x": 1}}.')
        alone = is_first and _BETWEEN.fullmatch(text, end)
        lists = list(filter(_is_list_of_objects, record.values())) if alone else []
        # An API's answer, such as {"data": [...]}, wraps the rows.
        for row in lists[0] if len(lists) == 1 else [record]:
            yield line, row


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(isinstance(v, dict) for v in value)


def _cells(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, str | None]]:
    """A nested object gives columns such as "address.city", and a list gives "size.1" and on."""
    for key, value in record.items():
        if isinstance(value, list):
            value = {str(k): item for k, item in enumerate(value, 1)}
        if isinstance(value, dict):
            if prefix.count(".") < 20:
                yield from _cells(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value).lower() if isinstance(value, bool) else value
