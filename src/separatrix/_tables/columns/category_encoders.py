"""The features of a category: indicators, and with many levels, target means too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from scipy import sparse

from separatrix._core.errors import ModelFileError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._formats.model_file.schema import (
    INTEGERS,
    Positive,
    Shaped,
    Sizes,
    Text,
    require,
    stored,
)
from separatrix._runtime.cached import cached_property
from separatrix._tables.cells import FORMAT_1_MISSING, MISSING, OFTEN_MISSING, normal_form
from separatrix._tables.columns.base import CoefficientFootnote, ColumnSpec, Encoder, Subgraph
from separatrix._tables.columns.cross_fitting import LinearScores, Supervision
from separatrix._tables.columns.level_means import level_means
from separatrix._tables.columns.levels import NA_IS_LEVEL, LevelColumn, exact_keys
from separatrix._tables.columns.spellings import index_among, matches
from separatrix._tables.table import CountedMessage, quoted

if TYPE_CHECKING:
    from separatrix._formats.onnx.tensors import Tensor

MAX_LEVELS = 100  # that get dense indicators
_MIN_COUNT = 5
# Beside target means, a level needs this many rows for an indicator. The mean of the other folds
# falls as a fold's own rises, and with the indicator of a small level, a model would learn that.
_MIN_COUNT_BESIDE_MEANS = 30
_MAX_ONNX_LEVELS = 20_000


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

    kind = "category"

    def check(self, sizes: Sizes) -> None:
        require(len(set(self.levels)) == len(self.levels), "levels")
        require(len(set(self.rare)) == len(self.rare), "rare")

    @classmethod
    def fit(cls, seen: list[str], counts: Ints, rows: int, drop_first: bool) -> Self:
        """Fit on how many of the `rows` hold each level."""
        min_count = min(_MIN_COUNT, max(rows / 100, 1))
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        common = min(int(np.count_nonzero(counts >= min_count)), MAX_LEVELS)
        levels, rare = ([seen[k] for k in np.sort(part)] for part in np.split(ranked, [common]))
        return cls(levels, rare, bool(counts.sum() < rows), drop_first)

    @cached_property
    def n_indicators(self) -> int:
        """Their number, with any that is left out as the baseline."""
        return len(self.levels) + bool(self.rare) + self.flag

    def feature_names(self, name: str) -> list[str]:
        extras = [f"{name} is rare"] * bool(self.rare) + [f"{name} is missing"] * self.flag
        return ([f"{name}={level}" for level in self.levels] + extras)[self.baseline :]

    def indices(self, column: LevelColumn) -> Ints:
        """Return the indicator that each cell sets, or `n_indicators` if it sets none."""
        other = len(self.levels) if self.rare else self.n_indicators
        found = [self._index.get(level, other) for level in column.levels]
        return np.asarray(np.array([*found, len(self.levels) + bool(self.rare)])[column.values])

    @cached_property
    def _index(self) -> dict[str, int]:
        """The indicator of each known key."""
        index = dict.fromkeys(OFTEN_MISSING, len(self.levels) + bool(self.rare))
        index |= dict.fromkeys(self.rare, len(self.levels))
        return index | {level: k for k, level in enumerate(self.levels)}

    def one_hot(self, column: LevelColumn, value: float = 1.0) -> Matrix:
        features, width = self.indices(column) - self.baseline, self.n_indicators - self.baseline
        is_set = (features >= 0) & (features < width)
        starts = np.append(0, np.cumsum(is_set)).astype(np.int32)
        entries = np.full(starts[-1], value), features[is_set].astype(np.int32), starts
        return sparse.csr_array(entries, (len(features), width))

    def write_row(self, column: LevelColumn, out: Floats, start: int, value: float = 1.0) -> None:
        index, code = len(self.levels) + bool(self.rare), column.values.item()
        if code >= 0:
            other = len(self.levels) if self.rare else self.n_indicators
            index = self._index.get(column.levels[code], other)
        if self.baseline <= index < self.n_indicators:
            out[start + index - self.baseline] = value

    def most_nonzeros(self, width: int) -> int:
        return 1

    def transform(self, column: LevelColumn) -> Matrix:
        if self.gives_sparse():
            return self.one_hot(column)
        return self.indices(column)[:, None] == np.arange(self.baseline, self.n_indicators)

    def onnx_indices(self, spec: ColumnSpec, text: "Tensor", na: set[str]) -> "Tensor":
        """Follow `indices` in ONNX."""
        from separatrix._formats.onnx.tensors import where

        if len(self.levels) > _MAX_ONNX_LEVELS:
            raise ModelFileError(
                f"Column {quoted(spec.name)} has {len(self.levels):,} levels, and ONNX can match"
                f" {_MAX_ONNX_LEVELS:,}. Train again with --drop {quoted(spec.name)}."
            )
        words, exact = FORMAT_1_MISSING if spec.legacy else MISSING, exact_keys(spec)
        words |= OFTEN_MISSING - {*self.levels, *self.rare}
        missing = matches(text, na | words)
        codes = exact | {"NA"} if spec.dialect == NA_IS_LEVEL else exact
        if kept := [code for code in codes if normal_form(code) in words - na]:
            missing &= ~matches(text, kept, codes)
        other = len(self.levels) if self.rare else self.n_indicators
        found = index_among(text, self.levels, other, exact) if self.levels else other
        return where(missing, len(self.levels) + bool(self.rare), found)

    @classmethod
    def to_onnx(cls, columns: Sequence[tuple[ColumnSpec, Any]], na: set[str]) -> Iterator[Subgraph]:
        from separatrix._formats.onnx.tensors import graph_input

        for spec, encoder in columns:
            port = graph_input(spec.name, object)
            indices = encoder.onnx_indices(spec, port.tensor, na).new_axis()
            kept = np.arange(encoder.baseline, encoder.n_indicators)
            features = indices.equals(kept).floats().with_row_width(len(kept))
            yield Subgraph({spec.name: [port]}, features, [spec.name] * len(kept))

    def describe(self, spec: ColumnSpec) -> tuple[str, str]:
        return "Categories", ""

    def without_missing_indicator(self) -> Self:
        return replace(self, flag=False)

    def term_notes(self, spec: ColumnSpec) -> Iterator[CoefficientFootnote]:
        if self.baseline:
            first = replace(self, baseline=False).feature_names(spec.name)[0]
            yield CoefficientFootnote(1, "Categories are compared with", first)

    def unseen_warning(self, column: LevelColumn) -> str | None:
        new = [k for k, level in enumerate(column.levels) if level not in self._index]
        if not new or not (cells := int(np.isin(column.values, new).sum())):
            return None
        before, after = f"Column {column.name!r} has ", " of categories not seen in training"
        return CountedMessage(before, cells, "cell", after, [column.levels[k] for k in new])

    def vocabulary(self) -> list[str]:
        return self.levels

    def gives_sparse(self) -> bool:
        return len(self.levels) > MAX_LEVELS


@stored("ScaledCategoryEncoder")
@dataclass(frozen=True)
class ScaledCategoryEncoder(Encoder):
    """Indicators times one number, which gives the column its own penalty in a linear model.

    As in a mixed model, the more the levels' targets differ, the less their effects are shrunk.
    """

    indicators: CategoryEncoder
    scale: Positive

    kind = CategoryEncoder.kind

    def feature_names(self, name: str) -> list[str]:
        return self.indicators.feature_names(name)

    def transform(self, column: LevelColumn) -> Matrix:
        return self.indicators.one_hot(column, self.scale)

    def write_row(self, column: LevelColumn, out: Floats, start: int) -> None:
        self.indicators.write_row(column, out, start, self.scale)

    @classmethod
    def to_onnx(cls, columns: Sequence[tuple[ColumnSpec, Any]], na: set[str]) -> Iterator[Subgraph]:
        for spec, encoder in columns:
            (part,) = CategoryEncoder.to_onnx([(spec, encoder.indicators)], na)
            yield part._replace(features=part.features * encoder.scale)

    def describe(self, spec: ColumnSpec) -> tuple[str, str]:
        return self.indicators.describe(spec)

    def unseen_warning(self, column: LevelColumn) -> str | None:
        return self.indicators.unseen_warning(column)

    def vocabulary(self) -> list[str]:
        return self.indicators.levels

    def gives_sparse(self) -> bool:
        return True


@stored("TargetMeanEncoder")
@dataclass(frozen=True)
class TargetMeanEncoder(Encoder):
    """The indicators of the commonest levels, then each level's target means and log frequency.

    The means are differences from the mean of all rows, so an unseen level gets 0.
    """

    indicators: CategoryEncoder  # of every level
    common: Annotated[Ints, Shaped("*", INTEGERS, ge=0)]  # those that are features
    scores: LinearScores

    kind = CategoryEncoder.kind

    def check(self, sizes: Sizes) -> None:
        require(not self.indicators.baseline, "indicators")
        require((self.common < len(self.indicators.levels)).all(), "common")
        require(len(self.scores.coef) == self.indicators.n_indicators, "the shape of coef")

    def feature_names(self, name: str) -> list[str]:
        levels = [f"{name}={self.indicators.levels[k]}" for k in self.common]
        means = [f"{name}: target mean {k}" for k in range(1, self.scores.width)]
        return [*levels, *means, f"{name}: log count"]

    def transform(self, column: LevelColumn) -> Floats:
        indices = self.indicators.indices(column)
        return np.hstack([indices[:, None] == self.common, self._by_index[indices]])

    @cached_property
    def _by_index(self) -> Floats:
        """The scores of each indicator, and last those of a cell that sets none."""
        count = self.indicators.n_indicators
        return self.scores.of_new_rows(sparse.eye_array(count + 1, count, format="csr"))

    def most_nonzeros(self, width: int) -> int:
        return 1 + self.scores.width

    def transform_training(self, column: LevelColumn, rows: Supervision) -> Floats:
        scores = self.scores.of_training_rows(level_means, self.indicators.one_hot(column), rows)
        return np.hstack([self.indicators.indices(column)[:, None] == self.common, scores])

    @classmethod
    def to_onnx(cls, columns: Sequence[tuple[ColumnSpec, Any]], na: set[str]) -> Iterator[Subgraph]:
        from separatrix._formats.onnx.tensors import concat, constant, graph_input

        for spec, encoder in columns:
            port = graph_input(spec.name, object)
            indices = encoder.indicators.onnx_indices(spec, port.tensor, na)
            common = indices.new_axis().equals(encoder.common).floats()
            features = concat([common, constant(encoder._by_index).take(indices, axis=0)])
            sources = [spec.name] * len(encoder.feature_names(spec.name))
            yield Subgraph({spec.name: [port]}, features, sources)

    def describe(self, spec: ColumnSpec) -> tuple[str, str]:
        return "Categories of many levels", "Each level is known by its mean target and its count."

    def unseen_warning(self, column: LevelColumn) -> str | None:
        return self.indicators.unseen_warning(column)

    def vocabulary(self) -> list[str]:
        return self.indicators.levels


def common_levels(counts: Ints, rows: int) -> Ints:
    """Return the levels that get an indicator beside their target means."""
    common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    return np.sort(common[counts[common] >= max(_MIN_COUNT_BESIDE_MEANS, rows / 200)])
