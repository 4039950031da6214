"""Weka's ARFF files. A nominal attribute is a category, and the last is the usual target."""

import re
from collections.abc import Iterator

import arff
import numpy as np
import polars as pl

from separatrix._core.errors import DataError
from separatrix._tables import limits
from separatrix._tables.readers.header import column_names
from separatrix._tables.table import ReadOptions, Table

_TYPED = re.compile(r"""(?i)^@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""")


def is_arff(lines: pl.Series) -> bool:
    top = lines.str.strip_chars()
    content = top.filter((top != "") & ~top.str.starts_with("%"))
    return len(content) > 0 and content[0].lower().startswith("@relation")


def read_arff(lines: pl.Series, source: str, options: ReadOptions, notes: list[str]) -> Table:
    number = 0

    def counted_lines() -> Iterator[str]:
        nonlocal number
        for number, line in enumerate(lines.to_list(), 1):  # noqa: B007
            yield _normalise_declaration(line.strip())

    try:
        content = arff.ArffDecoder().decode(counted_lines(), return_type=arff.DENSE_GEN)
        attributes, rows, positions = content["attributes"], [], []
        limits.check_columns(len(attributes), source)
        for row in content["data"]:
            rows.append(row)
            positions.append(number)
            limits.check_bytes(8 * len(rows) * len(row), source)
    except DataError:
        raise
    except (arff.ArffException, ValueError, LookupError, TypeError) as error:
        raise DataError(f"{source}, line {number}: {_reason(error)}. Mend the line.") from None
    if not rows or not attributes:
        raise DataError(f"{source} has no rows under @data. Check that the export finished.")
    names = column_names([name for name, _ in attributes], notes)
    types = [
        pl.Float64 if kind == "REAL" else pl.String if kind == "STRING" else pl.Categorical
        for _, kind in attributes
    ]
    columns = zip(names, zip(*rows, strict=True), types, strict=True)
    try:
        frame = pl.DataFrame([pl.Series(name, cells, dtype) for name, cells, dtype in columns])
    except UnicodeError:
        raise DataError(f"{source} has a \\u escape that is half a character. Mend it.") from None
    return Table(source, frame, options, np.array(positions), "line", ",", True, names[-1], notes)


def _normalise_declaration(line: str) -> str:
    """liac-arff needs a space after a keyword, has no dates, and rounds an "integer" of 1.5."""
    found = _TYPED.match(line)
    if not found:
        return re.sub(r"(?i)^@relation\b.*", "@relation table", line)
    kind = re.sub(r"(?i)^(integer|real|numeric)\b.*", "real", found[2])
    return f"@attribute {found[1]} " + re.sub(r"(?i)^date\b.*", "string", kind)


def _reason(error: Exception) -> str:
    reasons = {
        "BadNominalValue": "a value is not among those that its @attribute lists",
        "BadNumericalValue": "a numeric attribute has a value that is not a number",
        "BadDataFormat": "the row does not have one value for each attribute",
        "BadAttributeName": "two attributes have the same name",
        "BadAttributeType": "the attribute's type is not numeric, string, date or a {list}",
    }
    return reasons.get(type(error).__name__, "this is not valid ARFF")
