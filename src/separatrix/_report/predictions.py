"""Predictions as CSV."""

import numpy as np
import polars as pl

from separatrix._core.types import Array, Floats, Ints
from separatrix._display.text import for_spreadsheet, for_terminal
from separatrix._tables.cells import as_text


def predictions_csv(
    kept: list[pl.Series],
    classes: Array,
    predicted: Ints,
    probabilities: Floats | None,
    to_terminal: bool,
) -> tuple[bytes, bytes]:
    """Return the header, and the rows."""

    def safe(cell: str) -> str:
        return for_spreadsheet(for_terminal(cell) if to_terminal else cell)

    labels = [str(label) for label in classes.tolist()]
    names, columns = ["prediction"], [pl.Series(map(safe, labels)).gather(np.asarray(predicted))]
    if probabilities is not None:
        names += [f"p_{label}" for label in labels]
        columns += [pl.Series(column) for column in probabilities.T]
    for column in kept:
        columns.append(
            pl.Series([cell and safe(cell) for cell in as_text(column)], dtype=pl.String)
        )
    # A kept column gives way where names clash, but stands first.
    named = list(zip(_apart([*map(safe, names + [c.name for c in kept])]), columns, strict=True))
    frame = pl.DataFrame(dict(named[len(names) :] + named[: len(names)]))
    return frame.clear().write_csv().encode(), frame.write_csv(include_header=False).encode()


def _apart(names: list[str]) -> list[str]:
    """Add underscores to a name that came before."""
    found: dict[str, None] = {}
    for name in names:
        while name in found:
            name += "_"
        found[name] = None
    return list(found)
