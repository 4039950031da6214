"""Cross-fitted scores of text and of many-levelled categories, for a table in blocks.

A row's fold follows from the row itself, so every pass agrees on it. The scores of a fold are
learned from the other folds alone: a category's means from all their rows, in one pass, and a
text's regression from those of the sample. Each fold's coefficients are kept, so that a block can
be encoded by itself.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from scipy import sparse

from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._formats.model_file.schema import Shaped, Sizes, require, stored
from separatrix._runtime.cluster.blocks import Blocks
from separatrix._tables.columns.base import Column, ColumnSpec, Encoder
from separatrix._tables.columns.category import CategoryColumn
from separatrix._tables.columns.category_encoders import (
    MAX_LEVELS,
    CategoryEncoder,
    TargetMeanEncoder,
    common_levels,
)
from separatrix._tables.columns.cross_fitting import (
    FOLDS,
    TARGET_SCALE,
    TIME_SLICES,
    LinearScores,
    Regression,
    Supervision,
    coded_target,
    standardised_target,
)
from separatrix._tables.columns.kinds import KINDS
from separatrix._tables.columns.level_means import log_frequencies, variance_ratio
from separatrix._tables.columns.text import TextColumn, TextScoreEncoder, ridge
from separatrix._tables.examples import Examples
from separatrix._tables.hashing import splitmix64

# Beyond every seed of a user's, so that the folds are independent of the held-out rows.
_FOLD_SEED = 2**32
# The sums by level and fold have at most this many numbers. Rarer levels count as unseen.
_MAX_SUMS, _MIN_LEVELS = 2**21, 2000
# Rows are summed in slices of this many numbers.
_SLICE_NUMBERS = 2**21


def is_cross_fitted(column: Column) -> bool:
    """Tell by a column of the sample."""
    is_wide = isinstance(column, CategoryColumn) and len(column.levels) > MAX_LEVELS
    return is_wide or isinstance(column, TextColumn)


@stored("BlockFolds")
@dataclass(frozen=True)
class BlockFolds:
    """What decides a row's fold: its time, or a hash of its group, features or position."""

    key: Literal["time", "group", "features", "position"]
    column: ColumnSpec | None  # of the times or groups
    cutoffs: Annotated[Floats, Shaped("*")]  # the last time of each fold but the last

    @classmethod
    def in_time(cls, column: ColumnSpec, times: Floats) -> Self:
        shares = np.arange(1, TIME_SLICES) / TIME_SLICES
        return cls("time", column, np.quantile(times, shares, method="lower"))

    def check(self, sizes: Sizes) -> None:
        require((self.column is not None) == (self.key in ("time", "group")), "column")
        require((np.diff(self.cutoffs) >= 0).all(), "cutoffs")
        if self.column is not None and self.key == "time":
            kind = KINDS.get(self.column.kind)
            require(
                kind and kind.is_ordered and self.column.dialect in ("", *kind.dialects), "column"
            )

    @property
    def count(self) -> int:
        return len(self.cutoffs) + 1 if self.key == "time" else FOLDS

    def of(self, rows: Supervision) -> Ints:
        """`rows.groups` holds the keys."""
        if rows.times is not None:
            return np.searchsorted(self.cutoffs, rows.times)
        return np.asarray(splitmix64(rows.groups, _FOLD_SEED) % np.uint64(FOLDS), np.int64)

    def sources(self, rows: Supervision) -> list[Ints]:
        """Return the rows that each fold learns from, and then those for new rows: all of them."""
        folds, learns_from = self.of(rows), np.less if self.key == "time" else np.not_equal
        return [np.flatnonzero(learns_from(folds, fold)) for fold in range(self.count + 1)]


@stored("BlockScores")
@dataclass(frozen=True)
class BlockScores(LinearScores):
    fold_coef: Annotated[Floats, Shaped("f d k", ("float32",))]
    folds: BlockFolds

    @classmethod
    def of(cls, coefs: list[Floats], folds: BlockFolds) -> Self:
        """Take coefficients for each of `folds.sources`."""
        return cls(coefs[-1], np.array(coefs[:-1], np.float32), folds)

    def check(self, sizes: Sizes) -> None:
        require(sizes["f"] == self.folds.count, "the shape of fold_coef")

    def of_training_rows(self, regress: Regression, X: Matrix, rows: Supervision) -> Floats:
        folds, scores = self.folds.of(rows), np.empty((X.shape[0], self.width))
        for fold in np.unique(folds):
            own = np.flatnonzero(folds == fold)
            scores[own] = X[own] @ self.fold_coef[fold]
        return scores


def text_encoder(
    column: TextColumn, rows: Supervision, folds: BlockFolds, preprocessing: Preprocessing
) -> Encoder:
    """Fit on the sample."""
    ngrams = column.fit_encoder(preprocessing)
    X = ngrams.tf_idf(column)
    *by_fold, everything = folds.sources(rows)
    coef = ridge(X, *standardised_target(rows, everything))
    coefs = [ridge(X[k], *standardised_target(rows, k)) if len(k) else 0 * coef for k in by_fold]
    return TextScoreEncoder(ngrams, BlockScores.of([*coefs, coef], folds))


def category_encoders(
    blocks: Blocks[Examples],
    sample: Examples,
    counts: dict[int, Counter[str]],
    rows: int,
    n_classes: int,
    folds: BlockFolds,
) -> dict[int, Encoder]:
    """Make one pass. `counts` has each level's count among all `rows`, by the column's index."""
    supervision = sample.supervision
    sources = folds.sources(supervision)
    # A number is coded by its rank, and even that must not depend on the fold's own targets.
    is_numeric = sample.y.dtype.kind == "f"
    references = [np.sort(sample.y[k]) if is_numeric else np.arange(n_classes) for k in sources]
    width = 3 + coded_target(sample.y[:1], references[-1]).shape[1]
    most = max(_MAX_SUMS // (len(counts) * len(sources) * width), _MIN_LEVELS)
    kept = {j: dict(sorted(found.most_common(most))) for j, found in counts.items()}
    indicators = {
        j: CategoryEncoder(list(kept[j]), [], counts[j].total() < rows, False) for j in kept
    }
    totals, *sums = blocks.total(partial(_sums, indicators, folds, references, width))

    encoders: dict[int, Encoder] = {}
    for (j, levels), by_level in zip(indicators.items(), sums, strict=True):
        column = sample.data.columns[j]
        assert isinstance(column, CategoryColumn)
        X, by_fold = levels.one_hot(column), np.hsplit(by_level.toarray(), len(sources))
        coefs = [np.zeros((levels.n_indicators, width - 2)) for _ in sources]
        for fold, (k, total) in enumerate(
            zip(sources, np.split(totals, len(sources)), strict=True)
        ):
            if len(k):
                ratio = variance_ratio(X[k], *standardised_target(supervision, k))
                coefs[fold] = _shrunk_means(by_fold[fold], total, ratio)
        common = common_levels(np.array(list(kept[j].values())), rows)
        encoders[j] = TargetMeanEncoder(levels, common, BlockScores.of(coefs, folds))
    return encoders


def _sums(
    indicators: dict[int, CategoryEncoder],
    folds: BlockFolds,
    references: list[Array],
    width: int,
    examples: Examples,
) -> tuple[Matrix, ...]:
    """Sum 1, w, w ‖Y‖² and w Y over each fold's sources: in all, and by each column's level."""

    def of_slice(rows: Ints) -> tuple[Matrix, ...]:
        part = examples.take(rows)
        terms = np.zeros((len(rows), len(references), width))
        for fold, k in enumerate(folds.sources(part.supervision)):
            if len(references[fold]):
                Y, w = coded_target(part.y[k], references[fold]), part.weights[k, None]
                squares = np.square(Y).sum(axis=1, keepdims=True)
                terms[k, fold] = np.hstack([np.ones_like(w), w, w * squares, w * Y])
        table = sparse.csr_array(terms.reshape(len(rows), -1))
        by_level = (sparse.csr_array(X[rows].T) @ table for X in one_hot)
        return terms.sum(axis=0).ravel(), *by_level

    one_hot = [levels.one_hot(examples.data.columns[j]) for j, levels in indicators.items()]  # type: ignore[arg-type]
    count = -(-len(examples) * len(references) * width // _SLICE_NUMBERS)
    slices = np.array_split(np.arange(len(examples)), count)
    return tuple(Blocks(slices).total(of_slice))


def _shrunk_means(sums: Floats, totals: Floats, ratio: float) -> Floats:
    """Return the features that a category has in memory, from `_sums` for one fold."""
    count, weight, squares, mean = *totals[:3], totals[3:] / totals[1]
    variance = squares / weight - mean @ mean
    scale = TARGET_SCALE / np.sqrt(variance) if variance > 1e-12 else 0.0
    means = (sums[:, 3:] - sums[:, [1]] * mean) / (sums[:, [1]] + ratio * weight / count)
    return np.column_stack([scale * means, log_frequencies(sums[:, 0], count)])
