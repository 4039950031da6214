"""The exceptions and warnings that users may catch."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from separatrix._core.types import Floats


class SeparatrixError(Exception):
    """The base of every error that Separatrix raises about data, models or files.

    Examples
    --------
    >>> from separatrix import SVC, SeparatrixError
    >>> try:
    ...     SVC(C=-1).fit([[0], [1]], [0, 1])
    ... except SeparatrixError as error:
    ...     print(isinstance(error, ValueError))
    True
    """


class DataError(SeparatrixError, ValueError):
    """The data cannot be used as given. The message says what, where and how to fix it.

    Examples
    --------
    >>> from separatrix import SVC, DataError
    >>> try:
    ...     SVC().fit([[0], [1], [2]], [0, 1])
    ... except DataError as error:
    ...     print(error)
    X has 3 rows and y has 2. Give one label a row.
    """


class ModelFileError(SeparatrixError, ValueError):
    """A model file is damaged or too new, or a model cannot be written to one.

    Examples
    --------
    >>> from separatrix import ModelFileError, load
    >>> try:
    ...     load("examples/penguins.csv")
    ... except ModelFileError:
    ...     print("not a model")
    not a model
    """


class NotSeparableError(SeparatrixError, ValueError):
    """A hard margin was asked for, and no surface separates the classes.

    Attributes
    ----------
    witness : ndarray of shape (n_samples,)
        The proof: weights, one a row, that sum to 1 within each of the two classes and give
        both the same weighted mean in the kernel's feature space. Other rows have weight 0.

    Examples
    --------
    >>> from separatrix import SVC, NotSeparableError
    >>> try:
    ...     SVC(kernel="linear", C=float("inf")).fit([[0], [1], [2]], [0, 1, 0])
    ... except NotSeparableError as error:
    ...     print(error.witness.round(6).tolist())
    [0.5, 1.0, 0.5]
    """

    def __init__(self, message: str, witness: Floats | None = None) -> None:
        super().__init__(message)
        self.witness = witness


class SeparationError(SeparatrixError, ValueError):
    """The likelihood has no maximum, because the classes separate wholly or in part.

    In Poisson regression, it is some rows with a target of zero that separate from the rest.

    Attributes
    ----------
    witness : ndarray of shape (1, n_features + 1) or (n_classes, n_features + 1)
        The proof: a change of `coef_`, with that of `intercept_` in the last column, that lowers
        no row's margin and raises at least one. In Poisson regression, it lowers the mean of some
        rows with a target of zero, and changes no other row's.

    Examples
    --------
    >>> from separatrix import LogisticRegression, SeparationError
    >>> try:
    ...     LogisticRegression(C=float("inf")).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    ... except SeparationError as error:
    ...     slope, intercept = error.witness[0]
    >>> print(slope > 0, 1 <= -intercept / slope <= 2)
    True True
    """

    def __init__(self, message: str, witness: Floats | None = None) -> None:
        super().__init__(message)
        self.witness = witness


class DataWarning(UserWarning):
    """The data was usable, but something in it deserves a look.

    Examples
    --------
    Least squares never predicts this middle class. A filter makes the warning an error:

    >>> import warnings
    >>> from separatrix import DataWarning, LeastSquaresClassifier
    >>> with warnings.catch_warnings(action="error", category=DataWarning):
    ...     LeastSquaresClassifier().fit([[0], [0], [1], [2], [2]], [0, 0, 1, 2, 2])
    ... # doctest: +ELLIPSIS
    Traceback (most recent call last):
    separatrix._core.errors.DataWarning: Classes [1] are masked: ...
    """


class ParameterError(SeparatrixError, ValueError, TypeError):
    """An argument has a value that it cannot take. The command reports it as bad usage."""
