"""The input of the linear regressors."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, column_or_1d

from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.inputs import as_data_error, check_features, check_weights
from separatrix._models.matrices import check_finite


class RegressionData(NamedTuple):
    """The rows of positive weight, and their indices among all the rows given."""

    X: Matrix
    y: Floats
    weights: Floats
    rows: Ints
    n_given: int


def check_X_y(
    estimator: Any, X: Any, y: Any, sample_weight: Any, *, fitting: bool, multi_output: bool = False
) -> RegressionData:
    X = check_features(estimator, X, fitting=fitting)
    n = X.shape[0]
    y, weights = check_targets(y, n, multi_output), check_weights(sample_weight, n)
    if weights.all():
        return RegressionData(X, y, weights, np.arange(n), n)
    rows = np.flatnonzero(weights)
    return RegressionData(X[rows], y[rows], weights[rows], rows, n)


def check_targets(y: Any, n: int, multi_output: bool = False) -> Floats:
    """Return a copy of y: a finite number for each of n rows or, with `multi_output`, several."""
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise DataError("y is a sparse matrix. Give y.toarray().")
    with as_data_error():
        if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "fiub"):
            y = y if hasattr(y, "shape") else np.asarray(y)
            if multi_output and len(y.shape) == 2:
                y = check_array(y, dtype=np.float64, ensure_all_finite=False, input_name="y")
            else:
                y = column_or_1d(y, dtype=np.float64, warn=True)
    if len(y) != n:
        raise DataError(f"X has {n} rows and y has {len(y)}. Give one target a row.")
    check_finite(y.reshape(n, -1), what="y")
    return np.array(y, np.float64)


def check_row_count(fitted: int, given: int) -> None:
    """Refuse data whose rows cannot match the stored multipliers."""
    if fitted != given:
        raise DataError(
            f"The model has multipliers for {fitted} training rows, and X has {given}."
            " To check its certificate, pass those rows, in the same order."
        )


def check_representable(*results: Any) -> None:
    if not all(np.isfinite(result).all() for result in results):
        raise DataError("The solution is beyond the range of float64. Bring X and y nearer to 1.")


def generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
