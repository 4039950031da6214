"""The sufficient statistics for fitting a preprocessor, in a form that merges over blocks."""

from dataclasses import dataclass
from typing import Any

from separatrix._core.preprocessing import Preprocessing
from separatrix._tables.dataset import Dataset
from separatrix._tables.preprocessor import Preprocessor


@dataclass(frozen=True)
class ColumnStatistics:
    rows: int
    statistics: list[Any]  # by column

    @classmethod
    def of(cls, data: Dataset) -> "ColumnStatistics":
        return cls(data.rows, [column.statistics() for column in data.columns])

    def merged(self, other: "ColumnStatistics") -> "ColumnStatistics":
        pairs = zip(self.statistics, other.statistics, strict=True)
        return ColumnStatistics(self.rows + other.rows, [a + b for a, b in pairs])

    def preprocessor(self, sample: Dataset, preprocessing: Preprocessing) -> Preprocessor:
        """Return the preprocessor of all rows. Medians and date cycles come from the `sample`.

        The scaling must be "standard" or "raw".
        """
        pairs = zip(sample.columns, self.statistics, strict=True)
        encoders = [column.encoder_from(found, self.rows, preprocessing) for column, found in pairs]
        return Preprocessor(sample.specs, encoders)
