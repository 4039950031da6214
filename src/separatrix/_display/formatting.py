"""Numbers and tables as plain text."""

import math
from collections.abc import Sequence

from rich.cells import cell_len

from separatrix._display.text import for_terminal


def format_table(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """Line up a table: the first `text_columns` to the left, and the numbers after them right."""
    cells = [[for_terminal(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, k: int) -> str:
        space = " " * (widths[k] - cell_len(cell))
        return cell + space if k < text_columns else space + cell

    return "\n".join("  ".join(padded(c, k) for k, c in enumerate(row)).rstrip() for row in cells)


def percent(share: float | None) -> str:
    """Use more digits where one would round a fraction to 0% or 100%."""
    if share is None:
        return "-"
    for digits in (1, 2, 3):
        if round(share, 12) in (0, 1) or 0 < round(100 * share, digits) < 100:
            return f"{100 * share:.{digits}f}%"
    return "<0.001%" if share < 0.5 else ">99.999%"


def format_range(low: float, high: float) -> str:
    """Write a range, with the digits that tell its ends apart."""
    ratio = max(abs(low), abs(high)) / (high - low) if high > low else 1e15
    digits = min(4 + math.ceil(math.log10(max(ratio, 100))), 15)
    return f"{low:.{digits}g} to {high:.{digits}g}"


def format_number(value: float) -> str:
    """Write a number to four digits, or to the nearest whole number if it has more."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:,.4g}"


def short(label: object, most: int = 30) -> str:
    text = str(label)
    return text if len(text) <= most else text[: most - 3] + "..."
