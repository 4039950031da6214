"""The labelled rows of a training table, and the roles that its columns play."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix._errors import DataError, ParameterError
from separatrix._tables.dataset import Dataset, infer_dataset, read_dataset
from separatrix._tables.labels import match_labels, read_target
from separatrix._tables.names import find_column, match_columns
from separatrix._tables.table import ReadOptions, Table, counted, listing
from separatrix._tables.values import Column
from separatrix._types import Array, Floats, Ints


@dataclass(frozen=True)
class Examples:
    data: Dataset
    codes: Ints  # places in the classes
    weights: Floats
    groups: Ints  # rows with the same number stay on the same side of every split

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Ints) -> "Examples":
        return Examples(
            self.data.take(rows), self.codes[rows], self.weights[rows], self.groups[rows]
        )

    def fingerprint(self) -> str:
        return self.data.fingerprint(self.codes, self.weights)


@dataclass(frozen=True)
class Schema:
    """All that is needed to read a later table as the training table was read."""

    layout: list[str]  # every column, in order
    named: bool
    target: str
    classes: Array
    columns: list[Column]  # the features
    options: ReadOptions

    @property
    def is_sparse(self) -> bool:
        return [column.kind for column in self.columns] == ["sparse"] and len(self.layout) == 2

    def match(self, table: Table, with_target: bool) -> dict[str, str]:
        needed = [column.name for column in self.columns] + [self.target] * with_target
        return match_columns(table, needed, self.layout, self.target, self.named)

    def read_features(self, table: Table) -> Dataset:
        names = self.match(table, with_target=False)
        return read_dataset(self._with_value_options(table, names), self.columns, names)

    def read_examples(self, table: Table) -> Examples:
        names = self.match(table, with_target=True)
        table = self._with_value_options(table, names)
        table, codes = _labelled(table, match_labels(table, names[self.target], self.classes))
        data = read_dataset(table, self.columns, names)
        return Examples(data, codes, np.ones(len(codes)), np.arange(len(codes)))

    def _with_value_options(self, table: Table, names: Mapping[str, str]) -> Table:
        """What the user said of the values still holds. What they said of the file may not."""
        numeric = [names[name] for name in self.options.numeric if name in names]
        options = replace(
            table.options,
            na=[*table.options.na, *self.options.na],
            numeric=[*table.options.numeric, *numeric],
        )
        return replace(table, options=options)


def read_training(
    table: Table, target: str | int | None, drop: Sequence[str], use: Sequence[str]
) -> tuple[Schema, Examples, dict[str, str]]:
    """Return how the table was read, its labelled rows, and why any column was left out."""
    layout = table.frame.columns
    name = _target_name(table, target)
    found = read_target(table, name)
    table, codes = _labelled(table, found.codes)
    unwanted = dict.fromkeys((find_column(table, c, "--drop") for c in drop), "dropped as asked")
    features = [c for c in layout if c != name and c not in unwanted]
    data, dropped = infer_dataset(table, features, [find_column(table, c, "--use") for c in use])
    for column, reason in dropped.items():
        table.note(f"Column {column!r} is left out: it is {reason} (see --use).")
    numeric = [find_column(table, c, "--numeric") for c in table.options.numeric]
    options = replace(table.options, numeric=numeric, categorical=())
    groups = np.arange(len(codes)) if data.is_coarse() else data.twins()
    schema = Schema(layout, table.named, name, found.classes, data.columns, options)
    return schema, Examples(data, codes, np.ones(len(codes)), groups), {**unwanted, **dropped}


def _target_name(table: Table, target: str | int | None) -> str:
    if target is not None:
        return find_column(table, target, "--target")
    if table.default_target is None:
        raise ParameterError(
            f"Say which column of {table.source} to predict: give --target one of"
            f" {listing(table.frame.columns, 30)}."
        )
    if table.default_target != "label":
        table.note(f"The target is the last column, {table.default_target!r} (see --target).")
    return table.default_target


def _labelled(table: Table, codes: Ints) -> tuple[Table, Ints]:
    rows = np.flatnonzero(codes >= 0)
    if len(rows) == 0:
        raise DataError(f"No row of {table.source} has a label. To predict labels, use predict.")
    if len(rows) == len(codes):
        return table, codes
    first = table.positions[np.argmin(codes)]
    skipped = counted(len(codes) - len(rows), "row")
    table.note(f"Skipped {skipped} with no label, from {table.unit} {first}.")
    return table.take(rows), codes[rows]
