"""A table's feature columns as values, ready to be split and encoded."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Ints
from separatrix._tables.columns.base import Column, ColumnSpec
from separatrix._tables.columns.codes import (
    act_as_codes,
    as_categories,
    is_named_as_codes,
    may_be_codes,
)
from separatrix._tables.columns.kinds import infer_column, parse_column
from separatrix._tables.columns.plain import parse_plain
from separatrix._tables.columns.raw import RawColumn, in_turn
from separatrix._tables.columns.sentinels import with_sentinels_found
from separatrix._tables.hashing import splitmix64
from separatrix._tables.readers.reading import forced_kinds
from separatrix._tables.table import Table, listing, quoted


@dataclass(frozen=True)
class Dataset:
    columns: list[Column]
    rows: int

    @property
    def specs(self) -> list[ColumnSpec]:
        return [column.spec for column in self.columns]

    def take(self, rows: Ints) -> "Dataset":
        return Dataset([column.take(rows) for column in self.columns], len(rows))

    def fingerprint(self, *extras: Array) -> str:
        """Return a digest of the values, which is the same however the file was saved.

        Model files hold it, so it must never change.
        """
        digest = hashlib.sha256()
        parts = [column.fingerprint_parts() for column in self.columns]
        for part in (*(array for arrays, _ in parts for array in arrays), *extras):
            # Twelve digits or so: 12.3% and 0.123 may differ in the last.
            fraction, exponent = np.frexp(np.nan_to_num(np.asarray(part, np.float64), nan=np.pi))
            digest.update(
                (np.ldexp(np.round(fraction * 2.0**40), exponent - 41) + 0.0).astype("<f8")
            )
        digest.update(b"".join(text for _, text in parts))
        return digest.hexdigest()

    def repeats_are_natural(self, y: Array) -> bool:
        """Tell whether equal rows are separate observations, rather than copies of one.

        They are if few different rows are possible. They are too if the columns have few values,
        and equal rows often have different targets. They are not if the whole table was copied.
        """
        keys = [column.sort_keys() for column in self.columns]
        if any(each is None for each in keys):
            return False
        counts = [len(np.unique(each)) for each in keys if each is not None]
        is_measured = any(
            c.is_ordered and n > 30 for c, n in zip(self.columns, counts, strict=True)
        )
        if not is_measured and math.prod(counts) <= self.rows / 2:
            return not self._is_copied_whole(y)
        first = self.first_duplicates()
        later = np.flatnonzero(first != np.arange(self.rows))
        if not len(later) or max(counts) > (self.rows - len(later)) / 2:
            return False
        shares = np.unique(y, return_counts=True)[1] / self.rows
        often_differ = np.mean(y[later] != y[first[later]]) > (1 - shares @ shares) / 4
        return bool(often_differ) and not self._is_copied_whole(y)

    def _is_copied_whole(self, y: Array) -> bool:
        """Tell whether the counts of many different labelled rows share a factor."""
        targets = np.unique(y, return_inverse=True)[1].astype(np.uint64)
        copies = np.unique(splitmix64(self.row_hashes() ^ targets), return_counts=True)[1]
        return bool(len(copies) >= 30 and np.gcd.reduce(copies) > 1)

    def first_duplicates(self) -> Ints:
        """Return for each row the index of the first row that has the same features."""
        _, first, inverse = np.unique(self.row_hashes(), return_index=True, return_inverse=True)
        return first[inverse]

    def duplicate_groups(self, y: Array) -> Ints:
        """Return one number for the rows that are copies of each other."""
        return np.arange(self.rows) if self.repeats_are_natural(y) else self.first_duplicates()

    def row_hashes(self) -> Array:
        """Return a hash of each row, which is the same in any table."""
        digest = np.zeros(self.rows, np.uint64)
        for column in self.columns:
            digest = splitmix64(digest ^ column.cell_keys())
        return digest


def features_in_turn(
    table: Table, names: Sequence[str], forced: Mapping[str, str], use: Collection[str]
) -> Iterator[RawColumn]:
    kept = {*forced, *use}
    return in_turn(RawColumn(table, n, forced.get(n), may_be_text=n not in kept) for n in names)


def infer_feature(raw: RawColumn, is_used: bool) -> tuple[Column, str | None]:
    """Return a column as a model reads it, and any reason to leave it out.

    `is_used` says that --use names it, which keeps the column and every number in it.
    """
    table, column = raw.table, infer_column(raw)
    reason = column.reason_to_drop(table, is_used or raw.forced is not None)
    may_be_kept = not raw.forced and reason in (None, "constant")
    if may_be_kept and is_named_as_codes(column) and (codes := as_categories(raw)):
        _note_codes(table, raw.name, "its name says that its numbers are codes")
        return codes, None
    if reason:
        return column, reason
    return column if is_used else with_sentinels_found(column, table), None


def with_codes_found(
    data: Dataset, table: Table, y: Array, groups: Ints | None, kept: Collection[str]
) -> Dataset:
    """Read as categories the numbers that the target shows to be codes, unless they are `kept`."""
    columns = list(data.columns)
    for j, column in enumerate(columns):
        if column.name in kept or not (may_be_codes(column) and act_as_codes(column.values, y)):
            continue
        if (codes := as_categories(RawColumn(table, column.name))) is None:
            continue
        # Rows that repeat, or share a group, have similar targets whatever the column means.
        changed = replace(data, columns=[*columns[:j], codes, *columns[j + 1 :]])
        related = changed.duplicate_groups(y) if groups is None else groups
        rows = np.unique(related, return_index=True)[1]
        if act_as_codes(column.values[rows], y[rows]):
            why = "each of its numbers has its own effect on the target, unrelated to the next"
            _note_codes(table, column.name, why)
            columns[j] = codes
    return replace(data, columns=columns)


def _note_codes(table: Table, name: str, why: str) -> None:
    table.note(f"Column {quoted(name)} is read as categories: {why} (see --numeric).")


def infer_dataset(
    table: Table,
    names: Sequence[str],
    use: Sequence[str] = (),
    text: Sequence[str] = (),
) -> tuple[Dataset, dict[str, str]]:
    """Read the named columns. Return those worth keeping, and why each of the others is not."""
    forced = forced_kinds(table, text)
    columns, dropped = [], {}
    for raw in features_in_turn(table, names, forced, use):
        column, reason = infer_feature(raw, (name := raw.name) in use)
        if reason:
            dropped[name] = reason
        else:
            column.check_scalable(table, name, training=True)
            columns.append(column)
    if not columns:
        why = "; ".join(f"{name!r} is {reason}" for name, reason in list(dropped.items())[:10])
        only = f"it has only {listing(table.frame.columns)}. Check --sep and --drop."
        advice = f"{why}. Keep one with --use." if why else only
        raise DataError(f"{table.source} has no column to learn from: {advice}")
    return Dataset(columns, table.frame.height), dropped


def read_dataset(table: Table, specs: list[ColumnSpec], names: Mapping[str, str]) -> Dataset:
    """Read a table as training read its own. `names` maps training's names to this table's."""
    columns = [_read_column(table, names[spec.name], spec) for spec in specs]
    return Dataset(columns, len(table.positions))


def _read_column(table: Table, name: str, spec: ColumnSpec) -> Column:
    cells = table.python_cells(name)
    if cells is None or (column := parse_plain(cells, spec, table.options)) is None:
        column = parse_column(RawColumn(table, name), spec)
        column.check_scalable(table, name, training=False)
    return column
