"""Encode text categories as numbers, and check that each cell is in its family's support."""

from typing import Any

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Matrix
from separatrix._models.generative.masked import stored_values, with_stored
from separatrix._models.generative.solver import FAMILIES, split

# For each column of text, its categories. A category is encoded as its index in the list.
Vocabularies = dict[int, list[str]]


def encode_columns(
    names: Array | None, X: Matrix, families: Array, words: Vocabularies, *, learn: bool
) -> tuple[Matrix, Vocabularies]:
    """Return X as numbers, and the vocabulary of every column of text.

    New text is added to the vocabulary if `learn`, and otherwise counts as missing.
    """
    if X.dtype == object or words:
        X, words = _encoded(names, X, families, words, learn)
    for name, columns, part in split(X, families):
        family, values = FAMILIES[name], stored_values(part)
        bad = ~(family.in_support(values) | np.isnan(values)) | np.isinf(values)
        if sparse.issparse(part) and not family.in_support(np.zeros(1))[0]:
            _refuse_implicit_zeros(names, part, name, columns)
        if bad.any():
            row, column = (axis[0] for axis in with_stored(part, bad).nonzero())
            raise _support_error(names, float(part[row, column]), row, columns[column], name)
    return X, words


def _refuse_implicit_zeros(names: Array | None, X: Matrix, name: str, columns: Array) -> None:
    for row in np.flatnonzero(np.diff(X.indptr) < len(columns))[:1]:
        column = np.setdiff1d(columns, columns[X[[row]].indices])[0]
        raise _support_error(names, 0.0, row, column, name)


def _support_error(names: Array | None, value: Any, row: int, column: int, name: str) -> DataError:
    names = getattr(names, "feature_names_in_", None)
    cell = f"row {row}, column {column if names is None else repr(names[column])}"
    domain = FAMILIES[name].domain
    if name == "categorical":
        domain = "finite numbers or text, but not both in one column"
    negative = isinstance(value, float) and value < 0 and np.isfinite(value)
    return DataError(
        f"{'Negative values in data: ' if negative else ''}X holds {value!r} at {cell} (counting"
        f" from 0), but the {name} family takes {domain}. Give that column another family, or"
        " mend the cell; NaN marks a missing one."
    )


def _encoded(
    names: Array | None, X: Matrix, families: Array, words: Vocabularies, learn: bool
) -> tuple[Matrix, Vocabularies]:
    if sparse.issparse(X):
        raise DataError(f"Columns {list(words)} held text in training, so X cannot be sparse.")
    numbers, words = np.empty(X.shape), dict(words)
    for j, family in enumerate(families.tolist()):
        cells = X[:, j].tolist()
        text = (
            {cell for cell in cells if isinstance(cell, str)} if family == "categorical" else set()
        )
        if text:
            known = words.get(j, [])
            words[j] = known + sorted(text.difference(known)) if learn else known
        indices = {word: position for position, word in enumerate(words.get(j, []))}
        is_text = j in words
        for row, cell in enumerate(cells):
            try:
                if is_text and isinstance(cell, str):
                    numbers[row, j] = indices.get(cell, np.nan)
                    continue
                # pandas marks a missing cell with an object of its own.
                is_missing = cell is None or type(cell).__name__ == "NAType"
                numbers[row, j] = number = np.nan if is_missing else float(cell)
            except (ValueError, OverflowError):
                raise _support_error(names, cell, row, j, family) from None
            except TypeError as error:  # scikit-learn's checks expect this type and message.
                message = f"{_support_error(names, cell, row, j, family)} ({error})"
                raise TypeError(message) from None
            if is_text and not np.isnan(number):
                raise _support_error(names, cell, row, j, family)
    return numbers, words
