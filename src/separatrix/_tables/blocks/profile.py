"""All that a preprocessor needs to know of some rows, in a form that merges over blocks."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Floats
from separatrix._tables.columns.encoders import (
    LEAST_SPREAD,
    CategoryEncoder,
    DateEncoder,
    Encoder,
    NumberEncoder,
)
from separatrix._tables.columns.values import Categories, Values
from separatrix._tables.dataset import Dataset
from separatrix._tables.preprocessor import Preprocessor


class _Numbers(NamedTuple):
    """The cells of a column that are not missing."""

    cells: int = 0
    low: float = np.inf
    high: float = -np.inf
    mean: float = 0.0
    deviation: float = 0.0
    binary: bool = True

    @classmethod
    def of(cls, x: Floats) -> "_Numbers":
        x = x[~missing] if (missing := np.isnan(x)).any() else x
        if len(x) == 0:
            return cls()
        low, high = float(x.min()), float(x.max())
        unit = max(-low, high) or 1.0  # No square of x / unit can overflow.
        z = x / unit
        mean = float(z.mean())
        z -= mean
        binary = low >= 0 and high <= 1 and bool(((x == 0) | (x == 1)).all())
        return cls(len(x), low, high, unit * mean, unit * float(z @ z / len(z)) ** 0.5, binary)

    def merged(self, other: "_Numbers") -> "_Numbers":
        if not (self.cells and other.cells):
            return self if self.cells else other
        cells, move = self.cells + other.cells, other.mean - self.mean
        a, b = np.sqrt([self.cells / cells, other.cells / cells])
        deviation = np.hypot(np.hypot(a * self.deviation, b * other.deviation), a * b * move)
        ends = min(self.low, other.low), max(self.high, other.high)
        return _Numbers(
            cells, *ends, self.mean + b * b * move, deviation, self.binary & other.binary
        )


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: list[_Numbers | Counter[str]]

    @classmethod
    def of(cls, data: Dataset) -> "Profile":
        return cls(data.rows, list(map(_summary, data.values)))

    def merged(self, other: "Profile") -> "Profile":
        pairs = zip(self.columns, other.columns, strict=True)
        columns = [a + b if isinstance(a, Counter) else a.merged(b) for a, b in pairs]  # type: ignore[operator,arg-type]
        return Profile(self.rows + other.rows, columns)

    def preprocessor(self, sample: Dataset, preprocessing: Preprocessing) -> Preprocessor:
        """Return the preprocessor of all rows. Medians and date cycles come from the `sample`.

        The scaling must be "standard" or "raw".
        """
        encoders: list[Encoder] = []
        for column, seen, values in zip(sample.columns, self.columns, sample.values, strict=True):
            if isinstance(seen, Counter):
                levels = sorted(seen)
                counts = np.array([seen[level] for level in levels], np.int64)
                encoders.append(
                    CategoryEncoder.of(levels, counts, self.rows, preprocessing.drop_first)
                )
                continue
            x = np.append(np.asarray(values), [seen.low, seen.high] if seen.cells else [])
            encoder = self._number_encoder(seen, NumberEncoder.fit(x, "raw"), preprocessing)
            is_date = column.kind == "date"
            encoders.append(
                replace(DateEncoder.fit(x, "raw"), trend=encoder) if is_date else encoder
            )
        return Preprocessor(sample.columns, encoders)

    def _number_encoder(
        self, seen: _Numbers, raw: NumberEncoder, preprocessing: Preprocessing
    ) -> NumberEncoder:
        missing = self.rows - seen.cells
        filled = seen.merged(_Numbers.of(np.array([raw.fill]))._replace(cells=missing))
        if preprocessing.scaling == "raw" or filled.binary:
            return replace(raw, flag=missing > 0)
        scale = filled.deviation if filled.high - filled.low >= LEAST_SPREAD else 1.0
        return replace(raw, centre=float(filled.mean), scale=float(scale), flag=missing > 0)


def _summary(values: Values) -> _Numbers | Counter[str]:
    if isinstance(values, Categories):
        return +Counter(dict(zip(values.levels, values.counts().tolist(), strict=True)))
    return _Numbers.of(np.asarray(values))
