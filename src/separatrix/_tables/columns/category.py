"""Columns of categories. They are one-hot encoded, with the rare levels pooled."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Array, Floats, Ints
from separatrix._formats.model_file.schema import Sizes, Text, require, stored
from separatrix._tables.cells import MISSING, OFTEN_MISSING, factorize
from separatrix._tables.columns.base import (
    ID_NAME,
    MIN_ROWS_FOR_ID,
    CoefficientFootnote,
    Column,
    ColumnSpec,
    Encoder,
    Subgraph,
    empty_or_constant,
)
from separatrix._tables.columns.raw import RawColumn
from separatrix._tables.columns.spellings import matches, padded
from separatrix._tables.table import CountedMessage, Table

_MAX_LEVELS = 100
_MIN_COUNT = 5
NA_IS_LEVEL = "NA"  # The dialect of a column in which "NA" is a code, such as North America.


@dataclass(frozen=True)
class CategoryColumn(Column):
    values: Ints  # indices into `levels`; −1 where the cell is missing
    levels: list[str]  # sorted keys

    kind = "category"
    dialects = (NA_IS_LEVEL,)

    @classmethod
    def infer(cls, raw: RawColumn) -> Self:
        codes, levels = factorize(raw.text_keeping_na_words())
        return cls(ColumnSpec(raw.name, cls.kind, NA_IS_LEVEL * ("na" in levels)), codes, levels)

    @classmethod
    def parse(cls, raw: RawColumn, spec: ColumnSpec) -> Self:
        return cls(
            spec, *factorize(raw.text_keeping_na_words(na_is_code=spec.dialect == NA_IS_LEVEL))
        )

    def counts(self) -> Ints:
        return np.bincount(self.values + 1, minlength=len(self.levels) + 1)[1:]

    def fit_encoder(self, preprocessing: Preprocessing) -> Encoder:
        rows = len(self.values)
        return CategoryEncoder.fit(self.levels, self.counts(), rows, preprocessing.drop_first)

    def statistics(self) -> Counter[str]:
        return +Counter(dict(zip(self.levels, self.counts().tolist(), strict=True)))

    def encoder_from(self, statistics: Any, rows: int, preprocessing: Preprocessing) -> Encoder:
        levels = sorted(statistics)
        counts = np.array([statistics[level] for level in levels], np.int64)
        return CategoryEncoder.fit(levels, counts, rows, preprocessing.drop_first)

    def cell_keys(self) -> Array:
        levels = [level.encode(errors="replace") for level in self.levels]
        keys = [zlib.crc32(level) << 32 | zlib.adler32(level) for level in levels]
        return np.asarray(np.array([*keys, 0], np.uint64)[self.values])

    def fingerprint_parts(self) -> tuple[list[Array], bytes]:
        return [self.values], ascii(self.levels).encode()

    def describe(self) -> dict[str, Any]:
        common = [self.levels[k] for k in np.argsort(-self.counts(), kind="stable")[:3]]
        missing = int((self.values < 0).sum())
        return {"missing": missing, "distinct": len(self.levels), "values": common}

    def reason_to_drop(self, table: Table, requested: bool) -> str | None:
        present = self.values[self.values >= 0]
        if (reason := empty_or_constant(present, len(self.values), requested)) or requested:
            return reason
        singletons = np.count_nonzero(self.counts() == 1) / len(present)
        mostly_unique = len(present) >= MIN_ROWS_FOR_ID and singletons > 0.5
        is_id = mostly_unique or (singletons == 1 and ID_NAME.fullmatch(self.name))
        return "an id or free text" if is_id else None


@stored("CategoryEncoder")
@dataclass(frozen=True)
class CategoryEncoder(Encoder):
    """An indicator for each level, one for all `rare` levels, and one for a missing cell.

    An unseen level counts as rare, and sets no indicator if there were no rare levels.
    """

    levels: list[Text]
    rare: list[Text]
    flag: bool  # whether there is a missing indicator
    baseline: bool  # whether the first indicator is left out

    kind = CategoryColumn.kind

    def check(self, sizes: Sizes) -> None:
        require(len(set(self.levels)) == len(self.levels), "levels")
        require(len(set(self.rare)) == len(self.rare), "rare")

    @classmethod
    def fit(cls, seen: list[str], counts: Ints, rows: int, drop_first: bool) -> Self:
        """Fit on how many of the `rows` hold each level."""
        min_count = min(_MIN_COUNT, max(rows / 100, 1))
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        common = min(int(np.count_nonzero(counts >= min_count)), _MAX_LEVELS)
        levels, rare = ([seen[k] for k in np.sort(part)] for part in np.split(ranked, [common]))
        return cls(levels, rare, bool(counts.sum() < rows), drop_first)

    def feature_names(self, name: str) -> list[str]:
        extras = [f"{name} is rare"] * bool(self.rare) + [f"{name} is missing"] * self.flag
        return ([f"{name}={level}" for level in self.levels] + extras)[self.baseline :]

    def transform(self, column: CategoryColumn) -> Floats:
        pooled, missing = len(self.levels), len(self.levels) + bool(self.rare)
        width = missing + self.flag
        index = dict.fromkeys(OFTEN_MISSING - set(self.rare), missing)
        index.update({level: k for k, level in enumerate(self.levels)})
        other = pooled if self.rare else width
        indices = np.array([*(index.get(level, other) for level in column.levels), missing])
        return np.asarray(indices[column.values][:, None] == np.arange(self.baseline, width))

    @classmethod
    def to_onnx(cls, columns: Sequence[tuple[ColumnSpec, Any]], na: set[str]) -> Iterator[Subgraph]:
        from separatrix._formats.onnx.tensors import concat, graph_input, op

        for spec, encoder in columns:
            port, levels = graph_input(spec.name, object), encoder.levels
            text = port.tensor.new_axis()
            missing = matches(text, na | MISSING | (OFTEN_MISSING - {*levels, *encoder.rare}))
            if spec.dialect == NA_IS_LEVEL and "na" not in na:
                missing &= ~op("RegexFullMatch", text, pattern=padded("NA"))
            parts, pooled = [], 1.0 - missing.floats()
            if levels:
                parts.append((concat([matches(text, [key]) for key in levels]) & ~missing).floats())
                pooled -= parts[0].sum().new_axis()
            exists = [*[True] * len(levels), bool(encoder.rare), encoder.flag]
            kept = np.flatnonzero(exists)[encoder.baseline :]
            features = concat([*parts, pooled, missing.floats()]).take(kept)
            yield Subgraph({spec.name: [port]}, features, [spec.name] * len(kept))

    def describe(self, spec: ColumnSpec) -> tuple[str, str]:
        return "Categories", ""

    def term_notes(self, spec: ColumnSpec) -> Iterator[CoefficientFootnote]:
        if self.baseline:
            first = replace(self, baseline=False).feature_names(spec.name)[0]
            yield CoefficientFootnote(1, "Categories are compared with", first)

    def unseen_warning(self, column: CategoryColumn) -> str | None:
        known = {*self.levels, *self.rare, *OFTEN_MISSING}
        new = [k for k, level in enumerate(column.levels) if level not in known]
        if not (cells := int(np.isin(column.values, new).sum())):
            return None
        before, after = f"Column {column.name!r} has ", " of categories not seen in training"
        return CountedMessage(before, cells, "cell", after, [column.levels[k] for k in new])

    def vocabulary(self) -> list[str]:
        return self.levels
