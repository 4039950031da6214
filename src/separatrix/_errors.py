"""The exceptions and warnings that users may catch."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from separatrix._types import Floats


class SeparatrixError(Exception):
    """The base of every error that Separatrix raises about data, models or files."""


class DataError(SeparatrixError, ValueError):
    """The data cannot be used as given. The message says what, where and how to mend it."""


class ModelFileError(SeparatrixError, ValueError):
    """A model file is damaged or too new, or a model cannot be written to one."""


class NotSeparableError(SeparatrixError, ValueError):
    """A hard margin was asked for, and no surface separates the classes.

    Attributes
    ----------
    witness : ndarray of shape (n_samples,)
        The proof: weights, one a row, that sum to 1 within each of the two classes and give
        both the same weighted mean in the kernel's feature space. Other rows have weight 0.
    """

    def __init__(self, message: str, witness: Floats | None = None) -> None:
        super().__init__(message)
        self.witness = witness


class SeparationError(SeparatrixError, ValueError):
    """The likelihood has no maximum, because the classes separate wholly or in part.

    Attributes
    ----------
    witness : ndarray of shape (1, n_features + 1) or (n_classes, n_features + 1)
        The proof: a change of `coef_`, with that of `intercept_` in the last column, that lowers
        no row's margin and raises at least one.
    """

    def __init__(self, message: str, witness: Floats | None = None) -> None:
        super().__init__(message)
        self.witness = witness


class DataWarning(UserWarning):
    """The data was usable, but something in it deserves a look."""


class ParameterError(SeparatrixError, ValueError, TypeError):
    """An argument has a value that it cannot take. The command reports it as bad usage."""
