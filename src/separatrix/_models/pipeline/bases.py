"""Basis functions, which let a linear model draw a curved boundary."""

import math
import re
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import PolynomialFeatures

from separatrix._core.errors import DataError, ParameterError
from separatrix._core.types import Floats, Matrix
from separatrix._models.parameters import POSITIVE
from separatrix._models.pipeline.transformers import FittedSplines
from separatrix._numerics.columns import non_binary_columns
from separatrix._runtime.memory import require_memory

_MOST_FEATURES = 50_000


class Splines(TransformerMixin, BaseEstimator):
    """Linear splines of each column, with knots at quantiles of its distinct values.

    A feature climbs from 0 to 1 between two knots, so a penalty on the weights keeps the curve
    smooth. Columns of two values pass unchanged, which SplineTransformer cannot arrange.
    """

    def __init__(self, n_knots: int = 8) -> None:
        self.n_knots = n_knots

    def fit(self, X: Matrix, y: Any = None) -> Self:
        self.n_features_in_ = X.shape[1]
        columns: list[int] = []
        knots: list[tuple[float, float]] = []
        X = sparse.csc_array(X) if sparse.issparse(X) else X
        for j in non_binary_columns(X):
            distinct = np.unique(_column(X, j))
            places = np.linspace(0, len(distinct) - 1, min(self.n_knots, len(distinct)))
            at = distinct[np.round(places).astype(int)]
            columns += [j] * (len(at) - 1)
            knots += pairwise(at)
        self.columns_ = np.array(columns, np.int64)
        self.knots_ = np.array(knots, np.float64).reshape(-1, 2)
        return self

    def transform(self, X: Matrix) -> Matrix:
        return FittedSplines.from_estimator(self).transform(X)


def _column(X: Matrix, j: int) -> Floats:
    if not sparse.issparse(X):
        return np.asarray(X[:, j])
    return np.append(X.data[X.indptr[j] : X.indptr[j + 1]], 0.0)


@dataclass(frozen=True)
class Basis:
    kind: str
    size: int
    gamma: float | None = None  # the width of "rbf"

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"(poly|spline|rbf):([0-9]{1,6})", str(text).strip())
        if not found or int(found[2]) < (2 if found[1] == "spline" else 1):
            raise ParameterError(
                "--basis must be poly:DEGREE, spline:KNOTS (2 or more) or rbf:CENTRES, such as"
                f" spline:8, and got {text!r}."
            )
        return cls(found[1], int(found[2]))

    def with_gamma(self, gamma: Any) -> Self:
        if not POSITIVE.allows(gamma):
            raise ParameterError(f"The gamma of --basis {self} must be above 0, not {gamma!r}.")
        return replace(self, gamma=float(gamma))

    def __str__(self) -> str:
        return f"{self.kind}:{self.size}"

    def fit(self, X: Matrix, seed: int) -> Any:
        """Return a fitted transformer, unless its features would not fit in memory."""
        n, d = X.shape
        if self.kind == "spline":
            splines = Splines(self.size).fit(X)
            self._check_size(n, d + len(splines.columns_), sparse.issparse(X))
            return splines
        if self.kind == "poly":
            self._check_size(n, math.comb(d + self.size, self.size) - 1, sparse.issparse(X))
            return PolynomialFeatures(self.size, include_bias=False).fit(X)
        from sklearn.kernel_approximation import Nystroem

        centres = min(self.size, n)
        self._check_size(n + 4 * centres, centres, False)
        return Nystroem(gamma=self.gamma, n_components=centres, random_state=seed).fit(X)

    def _check_size(self, rows: int, features: int, is_sparse: bool) -> None:
        advice = "Use a smaller number, or fewer columns."
        if features > _MOST_FEATURES * (20 if is_sparse else 1):
            raise DataError(f"--basis {self} would make too many features of this table. {advice}")
        if not is_sparse:
            require_memory(3 * rows * features, f"--basis {self}", advice)
