"""Checks of targets that may have several columns."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from separatrix._core.errors import DataError
from separatrix._core.types import Floats
from separatrix._models.inputs import as_data_error, refuse_dask
from separatrix._models.matrices import check_finite


def is_multilabel(y: Any) -> bool:
    with as_data_error():
        shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def check_numbers(y: Any, n: int, columns: int | None = None) -> Floats:
    """Return y as a finite float64 matrix of n rows, and of that many `columns` if given."""
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    refuse_dask(y, "With X in memory, y")
    with as_data_error():
        y = y.toarray() if sparse.issparse(y) else y
        y = check_array(
            y, dtype=np.float64, ensure_2d=False, ensure_all_finite=False, input_name="y"
        )
    values = np.asarray(y).reshape(len(y), -1)
    if len(values) != n:
        raise DataError(f"X has {n} rows and y has {len(values)}. Give one row of y a row of X.")
    if columns not in (None, values.shape[1]):
        raise DataError(f"y has {values.shape[1]} columns, and the network has {columns} outputs.")
    check_finite(values, what="y")
    return values


def check_indicators(y: Any, n: int, columns: int | None = None) -> Floats:
    """Return multilabel y as a matrix of 0s and 1s."""
    values = check_numbers(y, n, columns)
    if len(bad := np.argwhere((values != 0) & (values != 1))):
        row, column = bad[0]
        raise DataError(
            f"y is {values[row, column]} at row {row}, column {column} (counting from 0). Give one"
            " label a row, or a column of 0s and 1s for each label."
        )
    return values
