"""The input of a generative classifier, which may have missing cells and text categories."""

from typing import Any

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError, ParameterError
from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.generative.density import Options
from separatrix._models.generative.encoding import encode_columns
from separatrix._models.generative.masked import Membership, stored_values
from separatrix._models.generative.solver import SufficientStatistics, split, summarise
from separatrix._models.inputs import as_matrix, check_names, check_width
from separatrix._numerics.block_data import Block, BlockDataset
from separatrix._runtime.memory import require_memory

_MAX_COVARIANCE_COLUMNS = 10_000


def read_columns(estimator: Any, X: Any, family: Any, *, fitting: bool) -> tuple[Matrix, Array]:
    """Return X as floats, or as objects if it may hold text, and the family of each column."""
    check_names(estimator, X, fitting=fitting)
    dtype: Any = np.float64
    if not sparse.issparse(X) and np.any(np.asarray(family) == "categorical"):
        # NumPy would turn the numbers and NaN of a list that also has text into text.
        X = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
        dtype = object if X.dtype.kind in "OUT" else np.float64
    X = as_matrix(estimator, X, dtype)
    check_width(estimator, X.shape[1], fitting=fitting)
    return X, families_of(family, X.shape[1])


def families_of(family: Any, width: int) -> Array:
    if not isinstance(family, str) and len(family) != width:
        raise ParameterError(
            f"`family` has {len(family)} names and X has {width} columns. Give one name, or one"
            " for each column."
        )
    return np.broadcast_to(np.asarray(family, dtype=str), width).copy()


def summary_of(
    X: Matrix, families: Array, codes: Ints, weights: Floats, k: int, options: Options
) -> SufficientStatistics:
    """Summarise the rows of positive weight."""
    if not weights.all():
        rows = np.flatnonzero(weights)
        X, codes, weights = X[rows], codes[rows], weights[rows]
    return summarise(X, families, Membership(codes, weights, k), options)


def summary_of_blocks(
    data: BlockDataset, families: Array, k: int, options: Options
) -> SufficientStatistics:
    def summary(block: Block) -> SufficientStatistics:
        try:
            encode_columns(None, block.X, families, {}, learn=False)
        except DataError as error:
            raise DataError(f"In one of the blocks: {error}") from None
        check_size(block.X, families, k, options, False)
        return summarise(block.X, families, Membership(block.y, block.s, k), options)

    merged: SufficientStatistics = data.blocks.reduce(summary, SufficientStatistics.merged)
    return merged


def check_size(X: Matrix, families: Array, k: int, options: Options, had_missing: bool) -> None:
    """Refuse, before anything is allocated, statistics that cannot fit in memory."""
    require_memory(
        (12 * k + 16) * len(families),
        f"A density for each of {k} classes in {len(families)} columns",
        "Merge rare classes, or drop columns.",
    )
    for name, columns, part in split(X, families):
        if name == "categorical":
            require_memory(
                6 * k * _max_categories(part, k),
                f"Counting the categories of each of {k} classes",
                "Give columns of measurements or identifiers another family, or drop them.",
            )
        if name != "gaussian" or options.diagonal:
            continue
        d, has_missing = len(columns), had_missing or bool(np.isnan(stored_values(part)).any())
        what = f"A full covariance of {d:,} columns"
        advice = 'Use diagonal=True, or for counts family="multinomial"; both keep sparse X sparse.'
        if d > _MAX_COVARIANCE_COLUMNS:
            raise DataError(
                f"{what} is too large; the limit is {_MAX_COVARIANCE_COLUMNS:,}. {advice}"
            )
        require_memory(8 * (k * options.per_class + k * has_missing + 1) * d * d, what, advice)


def _max_categories(X: Matrix, k: int) -> int:
    values = stored_values(X)
    if k * values.size < 2**24:  # too few to be worth counting
        return int(values.size)
    return int(min(values.size, len(np.unique(values)) * X.shape[1]))
