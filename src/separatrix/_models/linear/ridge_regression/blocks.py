"""The rows of a regression, from memory or from blocks."""

from typing import Any

import numpy as np

from separatrix._core.errors import DataError
from separatrix._models.block_inputs import RawBlock, errors_in_block, is_blockwise, require_dense
from separatrix._models.inputs import check_weights, check_width
from separatrix._models.linear.least_squares.blocks import equivalent_rows
from separatrix._models.linear.ridge import MAX_FACTOR_SIZE
from separatrix._models.matrices import check_finite
from separatrix._models.regression_inputs import RegressionData, check_targets, check_X_y
from separatrix._numerics.block_data import Block
from separatrix._runtime.cluster.arrays import row_blocks
from separatrix._runtime.cluster.blocks import Blocks


def read_rows(model: Any, X: Any, y: Any, sample_weight: Any, *, fitting: bool) -> RegressionData:
    """Check the rows. In one pass, replace blocks by a few rows that have the same objective."""
    if not is_blockwise(X):
        return check_X_y(model, X, y, sample_weight, fitting=fitting, multi_output=True)
    blocks = X if isinstance(X, Blocks) else row_blocks(X, y, sample_weight)
    if fitting and blocks is not X:
        vars(model).pop("feature_names_in_", None)
    X, Y, weights = equivalent_rows(blocks.map(_checked), np.asarray, 1)
    check_width(model, X.shape[1], fitting=fitting)
    return RegressionData(X, Y[:, 0], weights, np.arange(len(X)), len(X))


def _checked(raw: RawBlock) -> Block | None:
    number, X, y, sample_weight = raw
    with errors_in_block(number):
        require_dense(X)
        if len(X) == 0 and np.size(y) <= (y is None):
            return None
        X, y = np.asarray(X, np.float64), check_targets(y, len(X))
        check_finite(X)
        s = check_weights(sample_weight, len(X), allow_all_zero=True)
    if X.shape[1] > MAX_FACTOR_SIZE:
        raise DataError(
            f"On rows in blocks, Ridge takes at most {MAX_FACTOR_SIZE:,} columns, and X has"
            f" {X.shape[1]:,}. Use fewer columns, or fit a sample in memory."
        )
    rows = slice(None) if s.all() else s > 0
    return Block(X[rows], y[rows], s[rows]) if s.any() else None
