"""The labelled rows of a table, parsed and ready to be split."""

from dataclasses import dataclass
from typing import NamedTuple

from separatrix._core.types import Array, Floats, Ints
from separatrix._tables.columns.cross_fitting import Supervision
from separatrix._tables.dataset import Dataset


@dataclass(frozen=True)
class Examples:
    data: Dataset
    y: Array  # the target, as the task reads it
    weights: Floats  # all above 0
    groups: Ints  # rows with the same number stay on the same side of every split
    strata: Ints  # a split gives each side its fraction of the rows with each number
    times: Floats | None = None
    rows: Ints | None = None  # indices among all the examples that were read, if these are a part

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> "Examples":
        return Examples(
            self.data.take(rows),
            self.y[rows],
            self.weights[rows],
            self.groups[rows],
            self.strata[rows],
            None if self.times is None else self.times[rows],
            rows if self.rows is None else self.rows[rows],
        )

    @property
    def supervision(self) -> Supervision:
        return Supervision(self.y, self.weights, self.groups, self.times)

    def fingerprint(self) -> str:
        return self.data.fingerprint(self.y, self.weights)


class Fold(NamedTuple):
    train: Examples
    test: Examples
