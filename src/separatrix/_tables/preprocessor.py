"""The whole way from a table's columns to a feature matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Matrix
from separatrix._formats.model_file.schema import (
    require,
)
from separatrix._tables.columns.encoders import (
    CategoryEncoder,
    DateEncoder,
    Encoder,
    NumberEncoder,
    SparseEncoder,
)
from separatrix._tables.columns.values import Categories, Column, Pairs, Values
from separatrix._tables.dataset import Dataset
from separatrix._tables.table import Counted, counted, listing, quoted


@dataclass(frozen=True)
class Preprocessor:
    columns: list[Column]
    encoders: list[Encoder]

    @classmethod
    def fit(cls, data: Dataset, preprocessing: Preprocessing) -> Self:
        pairs = zip(data.columns, data.values, strict=True)
        preprocessor = cls(
            data.columns, [_fit(column, values, preprocessing) for column, values in pairs]
        )
        if not preprocessor.feature_names():
            raise DataError("No training row has a feature that is not zero. Check the file.")
        return preprocessor

    def check(self) -> None:
        """Check that each encoder from a model file is of its column's kind."""
        kinds = {
            "number": NumberEncoder,
            "category": CategoryEncoder,
            "date": DateEncoder,
            "sparse": SparseEncoder,
        }
        require([kinds[c.kind] for c in self.columns] == list(map(type, self.encoders)), "encoders")

    def feature_names(self) -> list[str]:
        pairs = zip(self.columns, self.encoders, strict=True)
        return [name for column, encoder in pairs for name in encoder.names(column.name)]

    def levels(self) -> list[str]:
        """Return the common categories of all columns."""
        return [x for e in self.encoders if isinstance(e, CategoryEncoder) for x in e.levels]

    @property
    def has_ranks(self) -> bool:
        return any(isinstance(e, NumberEncoder) and e.curve.size for e in self.encoders)

    def blocks(self) -> dict[str, slice]:
        """Return the features of each column. Each index of a sparse one counts as a column."""
        spans, start = {}, 0
        for column, encoder in zip(self.columns, self.encoders, strict=True):
            names = encoder.names(column.name)
            widths = (
                dict.fromkeys(names, 1) if column.kind == "sparse" else {column.name: len(names)}
            )
            for name, width in widths.items():
                spans[name], start = slice(start, start + width), start + width
        return spans

    def transform(self, data: Dataset) -> Matrix:
        blocks = list(map(_transform, self.columns, self.encoders, data.values))
        if any(map(sparse.issparse, blocks)):
            return sparse.hstack([sparse.csr_array(b, dtype=np.float64) for b in blocks], "csr")
        return np.concatenate(blocks, axis=1, dtype=np.float64)

    def novelties(self, data: Dataset) -> list[str]:
        """Describe what these rows hold that training never saw."""
        found: list[str] = []
        for column, encoder, values in zip(self.columns, self.encoders, data.values, strict=True):
            if isinstance(encoder, CategoryEncoder) and isinstance(values, Categories):
                levels, cells = encoder.unseen(values)
                if cells:
                    before = f"Column {column.name!r} has "
                    after = " of categories not seen in training"
                    found.append(Counted(before, cells, "cell", after, levels))
            elif isinstance(encoder, SparseEncoder) and isinstance(values, Pairs):
                indices, cells = encoder.unseen(values)
                if cells:
                    shifted = " If this file counts from 0 and training's from 1, renumber it."
                    found.append(
                        f"Ignored {counted(cells, 'value')} at indices not seen in training:"
                        f" {listing(indices, 5)}.{shifted if indices[0] == 0 else ''}"
                    )
        return found


def _transform(column: Column, encoder: Any, values: Values) -> Matrix:
    try:
        with np.errstate(over="raise"):
            return encoder.transform(values)
    except FloatingPointError:
        raise DataError(
            f"Column {quoted(column.name)} has a number so far from the others that it overflows"
            " on their scale. Check its unit, or leave that cell empty."
        ) from None


def _fit(column: Column, values: Values, preprocessing: Preprocessing) -> Encoder:
    if isinstance(values, Categories):
        return CategoryEncoder.fit(values, preprocessing.drop_first)
    if isinstance(values, Pairs):
        return SparseEncoder.fit(values, preprocessing.scaling)
    return (DateEncoder if column.kind == "date" else NumberEncoder).fit(
        values, preprocessing.scaling
    )
