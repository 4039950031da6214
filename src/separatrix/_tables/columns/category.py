"""Columns of categories, and the choice of their encoder."""

from collections import Counter
from typing import Any, Self

import numpy as np

from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Array
from separatrix._tables.columns.base import (
    ID_NAME,
    MIN_ROWS_FOR_ID,
    ColumnSpec,
    Encoder,
    empty_or_constant,
)
from separatrix._tables.columns.category_encoders import (
    MAX_LEVELS,
    CategoryEncoder,
    ScaledCategoryEncoder,
    TargetMeanEncoder,
    common_levels,
)
from separatrix._tables.columns.cross_fitting import Supervision, TargetScores, standardised_target
from separatrix._tables.columns.level_means import level_means, variance_ratio
from separatrix._tables.columns.levels import (
    NA_IS_LEVEL,
    LevelColumn,
    in_order,
    infer_levels,
    read_levels,
)
from separatrix._tables.columns.raw import RawColumn
from separatrix._tables.table import Table

# A mostly unique column is still a category if this many of its cells, and this share, repeat.
_MIN_REPEATS, _MIN_REPEATED_SHARE = 500, 0.2
# Sparse indicators are scaled so that their best ridge penalty is about this, within a range.
_TYPICAL_RATIO, _SCALE_RANGE = 5.0, (0.4, 2.0)
_ID_OR_TEXT = "an id or free text"


class CategoryColumn(LevelColumn):
    kind = CategoryEncoder.kind
    dialects = (NA_IS_LEVEL,)

    @classmethod
    def infer(cls, raw: RawColumn) -> Self:
        return cls.parse(raw, infer_levels(raw, ColumnSpec(raw.name, cls.kind)))

    @classmethod
    def parse(cls, raw: RawColumn, spec: ColumnSpec) -> Self:
        return cls(spec, *read_levels(raw, spec))

    def is_missing(self) -> Array:
        return self.values < 0

    def fit_encoder(self, preprocessing: Preprocessing) -> Encoder:
        if preprocessing.encoding == "sparse" and len(self.levels) > MAX_LEVELS:
            return self._all_indicators()
        rows = len(self.values)
        return CategoryEncoder.fit(self.levels, self.counts(), rows, preprocessing.drop_first)

    def fit_supervised(self, preprocessing: Preprocessing, rows: Supervision) -> Encoder:
        if preprocessing.encoding == "pooled" or len(self.levels) <= MAX_LEVELS:
            return self.fit_encoder(preprocessing)
        indicators, counts = self._all_indicators(), self.counts()
        X = indicators.one_hot(self)
        if preprocessing.encoding == "sparse":
            if preprocessing.scaling == "raw":
                return indicators
            ratio = variance_ratio(X, *standardised_target(rows, np.arange(X.shape[0])))
            scale = np.clip(np.sqrt(_TYPICAL_RATIO / ratio), *_SCALE_RANGE)
            return ScaledCategoryEncoder(indicators, float(scale))
        scores = TargetScores.fit(level_means, X, rows, preprocessing)
        return TargetMeanEncoder(
            indicators, common_levels(counts[counts > 0], len(self.values)), scores
        )

    def _all_indicators(self) -> CategoryEncoder:
        seen = [self.levels[k] for k in np.flatnonzero(self.counts())]
        return CategoryEncoder(seen, [], bool((self.values < 0).any()), False)

    def statistics(self) -> Counter[str]:
        return +Counter(dict(zip(self.levels, self.counts().tolist(), strict=True)))

    def encoder_from(self, statistics: Any, rows: int, preprocessing: Preprocessing) -> Encoder:
        levels = in_order(statistics, self.spec)
        counts = np.array([statistics[level] for level in levels], np.int64)
        return CategoryEncoder.fit(levels, counts, rows, preprocessing.drop_first)

    def reason_to_drop(self, table: Table, requested: bool) -> str | None:
        if len(self.levels) > 1 and (self.counts() > 1).all():
            return None
        present = self.values[self.values >= 0]
        if (reason := empty_or_constant(present, len(self.values), requested)) or requested:
            return reason
        repeats = len(present) - np.count_nonzero(self.counts() == 1)
        if not repeats and ID_NAME.fullmatch(self.name):
            return _ID_OR_TEXT
        is_category = repeats >= max(_MIN_REPEATS, _MIN_REPEATED_SHARE * len(present))
        mostly_unique = (
            len(present) - repeats > len(present) / 2 and len(present) >= MIN_ROWS_FOR_ID
        )
        return _ID_OR_TEXT if mostly_unique and not is_category else None
