"""The input of the linear regressors."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import column_or_1d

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
    estimator: Any, X: Any, y: Any, sample_weight: Any, *, fitting: bool
) -> RegressionData:
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    X = check_features(estimator, X, fitting=fitting)
    n = X.shape[0]
    with as_data_error():
        y = column_or_1d(y, dtype=np.float64, warn=True)
    if len(y) != n:
        raise DataError(f"X has {n} rows and y has {len(y)}. Give one target a row.")
    check_finite(y[:, None], what="y")
    weights = check_weights(sample_weight, n)
    rows = np.flatnonzero(weights)
    return RegressionData(X if len(rows) == n else X[rows], y[rows], weights[rows], rows, n)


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
