"""From one column's values to features. Each encoder is learnt from training rows alone."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from scipy import sparse

from separatrix._core.preprocessing import Scaling
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._formats.model_file.schema import (
    INTEGERS,
    Finite,
    Positive,
    Shaped,
    Sizes,
    Text,
    require,
    stored,
)
from separatrix._tables.cells import OFTEN_MISSING
from separatrix._tables.columns.values import Categories, Pairs

# Numbers that are closer than this count as equal, as dividing by their distance may overflow.
LEAST_SPREAD = 1e-300
_MOST_LEVELS = 100
_RANK_KNOTS = 65
_LEAST_COUNT = 5
# LIBSVM data with more non-zeros than this is a dense table, and is centred like one.
_DENSE_ABOVE = 0.5
# A model file stores only their names, so a change to a period changes the format.
Cycle: TypeAlias = Literal["year", "week", "day"]
_CYCLES: dict[Cycle, float] = {"year": 365.2425, "week": 7.0, "day": 1.0}


def _centre_and_scale(X: Floats, scaling: Scaling) -> tuple[Floats, Floats]:
    """Return them by column. A column of 0 and 1 is left alone: scaling would inflate a rare 1."""
    low, high = X.min(axis=0), X.max(axis=0)
    if scaling == "raw":
        return np.zeros_like(low), np.ones_like(low)
    varies = high - low >= LEAST_SPREAD
    half = np.where(varies, high / 2 - low / 2, 0.5)
    if scaling == "unit":
        return low, 2 * half
    Z = (X / 2 - low / 2) / half  # No square of this can overflow.
    centre, scale = low + 2 * (half * Z.mean(axis=0)), half * (2 * Z.std(axis=0))
    binary = ((X == 0) | (X == 1)).all(axis=0)
    return np.where(binary, 0.0, centre), np.where(binary | ~varies, 1.0, scale)


def _rank_curve(x: Floats) -> Floats:
    """Return values over their mid-ranks, from 0 to 1; none unless x is skewed or long-tailed."""
    centre, scale = _centre_and_scale(x, "standard")
    z = (x - centre) / scale
    z = (z - z.mean()) / (z.std() or 1)
    ordered = np.sort(x)
    values = np.unique(ordered[np.linspace(0, len(x) - 1, _RANK_KNOTS).astype(int)])
    values = values[np.append(True, np.diff(values) >= LEAST_SPREAD)]
    if len(values) < 3 or (abs(np.mean(z * z * z)) < 1 and np.mean(np.square(z * z)) < 6):
        return np.empty((2, 0))
    ends = (np.searchsorted(ordered, values, side) for side in ("left", "right"))
    return np.array([values, sum(ends) / (2 * len(x))])


@stored("NumberEncoder")
@dataclass(frozen=True)
class NumberEncoder:
    """Fill a missing x, follow the `curve` if any, centre and scale; then perhaps flag the gap."""

    fill: Finite
    curve: Annotated[Floats, Shaped("2 *")]  # points (x, y) as columns, joined by straight lines
    centre: Finite
    scale: Positive
    flag: bool
    clip: bool  # to the range from 0 to 1

    def check(self, sizes: Sizes) -> None:
        require((np.diff(self.curve[0]) > 0).all(), "curve")

    @classmethod
    def fit(cls, x: Floats, scaling: Scaling) -> Self:
        missing = np.isnan(x)
        # A value that occurs, so that a column of 0 and 1 stays one.
        fill = 0.0 if missing.all() else float(np.quantile(x[~missing], 0.5, method="lower"))
        x = np.where(missing, fill, x)
        curve = _rank_curve(x) if scaling == "ranks" else np.empty((2, 0))
        centre, scale = _centre_and_scale(np.interp(x, *curve) if curve.size else x, scaling)
        return cls(fill, curve, float(centre), float(scale), bool(missing.any()), scaling == "unit")

    def names(self, column: str) -> list[str]:
        return [column, f"{column} is missing"][: 1 + self.flag]

    def transform(self, x: Floats) -> Floats:
        missing = np.isnan(x)
        x = np.where(missing, self.fill, x) if missing.any() else x
        x = ((np.interp(x, *self.curve) if self.curve.size else x) - self.centre) / self.scale
        x = np.clip(x, 0, 1) if self.clip else x
        return np.column_stack([x, missing]) if self.flag else x[:, None]


@stored("DateEncoder")
@dataclass(frozen=True)
class DateEncoder:
    """The date as a number, and a point on a circle for each cycle that the dates cover."""

    trend: NumberEncoder
    cycles: list[Cycle]

    @classmethod
    def fit(cls, days: Floats, scaling: Scaling) -> Self:
        present = days[~np.isnan(days)]
        span = np.ptp(present) if len(present) else 0.0
        cycles = [
            name
            for name, period in _CYCLES.items()
            if span >= period and np.ptp(present % period) > 1e-6
        ]
        return cls(NumberEncoder.fit(days, scaling), cycles)

    def names(self, column: str) -> list[str]:
        waves = [f"{column}: {f} of {cycle}" for cycle in self.cycles for f in ("cos", "sin")]
        return [*self.trend.names(column), *waves]

    def transform(self, days: Floats) -> Floats:
        angles = [2 * np.pi * (days / _CYCLES[cycle] % 1) for cycle in self.cycles]
        waves = [(1 + np.nan_to_num(f(angle))) / 2 for angle in angles for f in (np.cos, np.sin)]
        return np.column_stack([self.trend.transform(days), *waves])


@stored("CategoryEncoder")
@dataclass(frozen=True)
class CategoryEncoder:
    """An indicator for each level, one for all `rare` ones, and one for a missing cell.

    A level never seen counts as rare, and sets no indicator if there were none.
    """

    levels: list[Text]
    rare: list[Text]
    flag: bool
    baseline: bool  # whether the first indicator is left out

    def check(self, sizes: Sizes) -> None:
        require(len(set(self.levels)) == len(self.levels), "levels")
        require(len(set(self.rare)) == len(self.rare), "rare")

    @classmethod
    def fit(cls, values: Categories, baseline: bool) -> Self:
        return cls.of(values.levels, values.counts(), len(values.codes), baseline)

    @classmethod
    def of(cls, seen: list[str], counts: Ints, rows: int, baseline: bool) -> Self:
        """Learn from how many of the `rows` hold each level."""
        least = min(_LEAST_COUNT, max(rows / 100, 1))
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        common = min(int(np.count_nonzero(counts >= least)), _MOST_LEVELS)
        levels, rare = ([seen[k] for k in np.sort(part)] for part in np.split(ranked, [common]))
        return cls(levels, rare, bool(counts.sum() < rows), baseline)

    def names(self, column: str) -> list[str]:
        extras = [f"{column} is rare"] * bool(self.rare) + [f"{column} is missing"] * self.flag
        return ([f"{column}={level}" for level in self.levels] + extras)[self.baseline :]

    def transform(self, values: Categories) -> Floats:
        pooled, missing = len(self.levels), len(self.levels) + bool(self.rare)
        width = missing + self.flag
        place = dict.fromkeys(OFTEN_MISSING - set(self.rare), missing)
        place.update({level: k for k, level in enumerate(self.levels)})
        other = pooled if self.rare else width
        places = np.array([*(place.get(level, other) for level in values.levels), missing])
        return np.asarray(places[values.codes][:, None] == np.arange(self.baseline, width))

    def unseen(self, values: Categories) -> tuple[list[str], int]:
        """Return the levels that training never saw, and the number of cells that hold them."""
        known = {*self.levels, *self.rare, *OFTEN_MISSING}
        new = [k for k, level in enumerate(values.levels) if level not in known]
        return [values.levels[k] for k in new], int(np.isin(values.codes, new).sum())


@stored("SparseEncoder")
@dataclass(frozen=True)
class SparseEncoder:
    """A feature for each index seen in training. It stays sparse if `centre` is empty."""

    indices: Annotated[Ints, Shaped("d", INTEGERS)]
    centre: Annotated[Floats, Shaped("c")]
    scale: Annotated[Floats, Shaped("d", gt=0)]
    clip: bool  # to the range from 0 to 1

    def check(self, sizes: Sizes) -> None:
        require(sizes["c"] in (0, sizes["d"]), "the shape of centre")
        require((self.indices[1:] > self.indices[:-1]).all(), "a sparse column")

    @classmethod
    def fit(cls, values: Pairs, scaling: Scaling) -> Self:
        used = np.unique(values.matrix.indices)
        X = values.matrix[:, used]
        indices, unit = values.indices[used], scaling == "unit"
        if X.nnz > _DENSE_ABOVE * X.shape[0] * X.shape[1] or (unit and (X.data < 0).any()):
            return cls(indices, *_centre_and_scale(X.toarray(), scaling), unit)
        largest = np.zeros(len(used))
        np.maximum.at(largest, X.indices, np.abs(X.data))
        return cls(indices, np.empty(0), np.ones(len(used)) if scaling == "raw" else largest, unit)

    def names(self, column: str) -> list[str]:
        return [f"{column}[{index}]" for index in self.indices.tolist()]

    def transform(self, values: Pairs) -> Matrix:
        _, theirs, ours = np.intersect1d(values.indices, self.indices, True, return_indices=True)
        shape = (len(values.indices), len(self.indices))
        X = values.matrix @ sparse.csr_array((np.ones(len(ours)), (theirs, ours)), shape)
        if len(self.centre):
            X = cells = (X.toarray() - self.centre) / self.scale
        else:
            X.sort_indices()
            cells = X.data
            cells /= self.scale[X.indices]
        if self.clip:
            np.clip(cells, 0, 1, out=cells)
        return X

    def unseen(self, values: Pairs) -> tuple[list[int], int]:
        new = ~np.isin(values.indices, self.indices)
        counts = np.bincount(values.matrix.indices, minlength=len(new)) * new
        return values.indices[counts > 0].tolist(), int(counts.sum())


Encoder: TypeAlias = NumberEncoder | DateEncoder | CategoryEncoder | SparseEncoder
