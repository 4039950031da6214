"""A table's feature columns as values, ready to be split and encoded."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Ints
from separatrix._tables.blocks.sampling import mixed
from separatrix._tables.columns.encoders import LEAST_SPREAD
from separatrix._tables.columns.inference import infer, reason_to_drop
from separatrix._tables.columns.values import Categories, Column, Pairs, Values, values_of
from separatrix._tables.readers.reading import forced_kinds
from separatrix._tables.table import Table, listing, quoted

# Up to this size, no difference of two numbers overflows.
_LARGEST = 1e300


@dataclass(frozen=True)
class Dataset:
    columns: list[Column]
    values: list[Values]
    rows: int

    def take(self, rows: Ints) -> "Dataset":
        return Dataset(self.columns, [values[rows] for values in self.values], len(rows))

    def fingerprint(self, *extras: Array) -> str:
        """Return a digest of the values, which is the same however the file was saved.

        Model files hold it, so it must never change.
        """
        digest = hashlib.sha256()
        for part in (*self._parts(), *extras):
            # Twelve digits or so: 12.3% and 0.123 may differ in the last.
            fraction, exponent = np.frexp(np.nan_to_num(np.asarray(part, np.float64), nan=np.pi))
            digest.update(
                (np.ldexp(np.round(fraction * 2.0**40), exponent - 41) + 0.0).astype("<f8")
            )
        for values in self.values:
            if isinstance(values, Categories):
                digest.update(ascii(values.levels).encode())
        return digest.hexdigest()

    def _parts(self) -> Iterator[Array]:
        for values in self.values:
            if isinstance(values, Pairs):
                matrix = values.matrix
                yield from (matrix.indptr, values.indices[matrix.indices], matrix.data)
            else:
                yield values.codes if isinstance(values, Categories) else values

    def is_coarse(self) -> bool:
        """Tell whether so few different rows are possible that repeats are no accident."""
        possible = 1
        for values in self.values:
            if isinstance(values, Pairs):
                return False
            distinct = len(np.unique(values.codes if isinstance(values, Categories) else values))
            possible *= distinct
            if distinct > 30 or possible > self.rows / 2:
                return False
        return True

    def twins(self) -> Ints:
        """Number the rows so that those with equal features have the same number."""
        # By first row, so that the numbers do not depend on the order of the columns.
        _, first, inverse = np.unique(self.row_digests(), return_index=True, return_inverse=True)
        return first[inverse]

    def row_digests(self) -> Array:
        """Return a hash of each row, which within this process is the same in any table."""
        digest = np.zeros(self.rows, np.uint64)
        for values in self.values:
            if isinstance(values, Pairs):
                matrix = values.matrix
                indices = values.indices[matrix.indices].astype(np.uint64)
                entries = mixed(mixed(indices) ^ _bits(matrix.data))
                totals = np.append(np.uint64(0), np.cumsum(entries))
                cells = np.diff(totals[matrix.indptr])
            elif isinstance(values, Categories):
                hashes = np.array([*map(hash, values.levels), -1], np.int64)
                cells = hashes.view(np.uint64)[values.codes]
            else:
                cells = _bits(values)
            digest = mixed(digest ^ cells)
        return digest


def _bits(values: Array) -> Array:
    return (np.nan_to_num(values.astype(np.float64), nan=np.inf) + 0.0).view(np.uint64)


def infer_dataset(
    table: Table, names: Sequence[str], use: Sequence[str] = ()
) -> tuple[Dataset, dict[str, str]]:
    """Read the named columns. Return those worth keeping, and why each of the others is not."""
    forced = forced_kinds(table)
    columns, kept, dropped = [], [], {}
    for name in names:
        column, values = infer(table, name, forced.get(name))
        if reason := reason_to_drop(table, column, values, name in use or name in forced):
            dropped[name] = reason
        else:
            _check_size(table, name, values)
            _check_spread(table, name, values)
            columns.append(column)
            kept.append(values)
    if not columns:
        why = "; ".join(f"{name!r} is {reason}" for name, reason in list(dropped.items())[:10])
        only = f"it has only {listing(table.frame.columns)}. Check --sep and --drop."
        advice = f"{why}. Keep one with --use." if why else only
        raise DataError(f"{table.source} has no column to learn from: {advice}")
    return Dataset(columns, kept, table.frame.height), dropped


def read_dataset(table: Table, columns: list[Column], names: Mapping[str, str]) -> Dataset:
    """Read a later table as training read its own. `names` maps training's names to this one's."""
    values = [values_of(table, names[column.name], column) for column in columns]
    for column, cells in zip(columns, values, strict=True):
        _check_size(table, names[column.name], cells)
    return Dataset(columns, values, table.frame.height)


def _check_size(table: Table, name: str, values: Values) -> None:
    if isinstance(values, Categories):
        return
    cells = values.matrix.data if isinstance(values, Pairs) else values
    if (huge := np.abs(cells) > _LARGEST).any():
        row = at = int(np.argmax(huge))
        if isinstance(values, Pairs):
            row = int(np.searchsorted(values.matrix.indptr, at, "right")) - 1
        raise DataError(
            f"{table.place(row, name)}: {cells[at]:g} is too large to scale, past {_LARGEST:g}."
            " If it marks a missing value, give it to --na; otherwise use a larger unit."
        )


def _check_spread(table: Table, name: str, values: Values) -> None:
    if isinstance(values, np.ndarray) and 0 < np.nanmax(values) - np.nanmin(values) < LEAST_SPREAD:
        raise DataError(
            f"{table.source}, column {quoted(name)}: its numbers differ by less than"
            f" {LEAST_SPREAD:g}, which is too little to scale. Use a smaller unit, or --drop it."
        )
