"""Checks of a dense or sparse matrix that need no scikit-learn."""

from typing import Any

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Matrix

_MOST_COLUMNS = 2**31 - 1


def check_structure(X: Any) -> None:
    """Refuse sparse indices that leave the matrix. SciPy trusts them, as compiled loops must."""
    if not (sparse.issparse(X) and X.ndim == 2):
        return
    if X.shape[1] > _MOST_COLUMNS:
        raise DataError(
            f"X has {X.shape[1]:,} columns, and the limit is {_MOST_COLUMNS:,}. Drop the empty"
            " ones, or hash to fewer."
        )
    if X.format not in ("csr", "csc"):
        return
    lines, length = X.shape if X.format == "csr" else X.shape[::-1]
    starts, places = X.indptr, X.indices
    stored = min(len(places), len(X.data))
    if len(starts) != lines + 1 or starts[0] or starts[-1] > stored or (np.diff(starts) < 0).any():
        raise DataError(
            f"X.indptr does not fit a {X.format.upper()} matrix of shape {X.shape} with {stored}"
            f" entries. It must hold {lines + 1} positions, from 0, that never fall."
        )
    # Read as unsigned, a negative index is a huge one.
    if places[: starts[-1]].view(f"u{places.itemsize}").max(initial=0) >= max(length, 1):
        at = np.flatnonzero((places < 0) | (places >= length))[0]
        raise DataError(
            f"X.indices[{at}] is {places[at]}, outside a {X.format.upper()} matrix of shape"
            f" {X.shape}. Count the indices from 0, or build the matrix with a larger shape."
        )


def canonical(X: Matrix) -> Matrix:
    """Return a sparse matrix as a CSR array with sorted, distinct entries; others as they are."""
    if not sparse.issparse(X):
        return X
    X = sparse.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_finite(X: Matrix, names: Array | None = None, what: str = "X") -> None:
    values = X.data if sparse.issparse(X) else X
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(values.sum()):
            return
    bad = np.argwhere(~np.isfinite(values))
    if len(bad) == 0:
        return
    if sparse.issparse(X):
        row, column = np.searchsorted(X.indptr, bad[0, 0], "right") - 1, X.indices[bad[0, 0]]
    else:
        row, column = bad[0]
    found = "NaN" if np.isnan(values[tuple(bad[0])]) else "infinity"
    place = f"column {column}" if names is None else f"column {names[column]!r}"
    raise DataError(
        f"{what} contains {found} at row {row}, {place} (counting from 0; {len(bad)} cells are not"
        " finite). Drop those rows, or fill the cells, for instance with SimpleImputer."
    )
