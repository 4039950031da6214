"""Kernel functions, fixed to a set of rows.

Rows are first centred, where the kernel allows, and scaled so that γ = 1. That makes the values
independent of the data's offset and units, and keeps them in the range of float32.
"""

import math
from dataclasses import dataclass

import numpy as np

from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._formats.model_file.schema import Count, Finite, Sizes, require, stored
from separatrix._models.kernel.tiles import (
    LAPLACIAN,
    LAPLACIAN_BY_EXCESS,
    LINEAR,
    NO_ACROSS,
    NO_DOWN,
    POLY,
    PRECOMPUTED,
    RBF,
    RBF_BY_DIFFERENCES,
    SIGMOID,
    Formula,
    Keep,
    scratch_for,
    sweep,
)
from separatrix._numerics.rows import (
    Rows,
    as_rows,
    centre_of,
    in_layout,
    is_mostly_zero,
    shifted,
    taken,
)

KINDS = {
    "linear": LINEAR,
    "poly": POLY,
    "sigmoid": SIGMOID,
    "rbf": RBF,
    "laplacian": LAPLACIAN,
    "precomputed": PRECOMPUTED,
}

# Past this γ‖x‖², the distance ‖a‖² + ‖b‖² − 2a·b has lost too many digits.
_LARGEST_NORM_FOR_PRODUCTS = 1e5
_LARGEST_VALUE = 1e304


@stored("Kernel")
@dataclass(frozen=True)
class Kernel:
    """A kernel as the user names it, with γ resolved to a number."""

    name: str
    gamma: Finite
    degree: Count
    coef0: Finite

    def check(self, sizes: Sizes) -> None:
        require(self.name in KINDS and self.gamma >= 0 and self.degree < 2**31, "kernel")

    @property
    def is_positive_semidefinite(self) -> bool | None:
        """Whether the SVM's problem is convex; None if only the matrix can tell."""
        if self.name == "precomputed":
            return None
        if self.name == "poly":
            return self.coef0 >= 0 or self.degree <= 1
        return self.name != "sigmoid"


class FeatureSpace:
    """A kernel fixed to a set of rows, ready to compare them with each other or with new ones."""

    def __init__(
        self, kernel: Kernel, X: Matrix, order: Ints | None = None, threads: int = 1
    ) -> None:
        """Take the rows of X that `order` lists, or else all of them."""
        self.kernel = kernel
        kind = KINDS[kernel.name]
        self._scale = {LINEAR: 1.0, LAPLACIAN: kernel.gamma}.get(kind, math.sqrt(kernel.gamma))
        self._sparse = kind != PRECOMPUTED and is_mostly_zero(X)
        X = in_layout(X, self._sparse)
        X = X if order is None else X[order] if self._sparse else taken(X, order, threads)
        # The linear kernel changes under a shift, but only by terms that Σ α y = 0 cancels.
        shifts = kind in (LINEAR, RBF, LAPLACIAN)
        self.centre = centre_of(X) if shifts else np.zeros(X.shape[1])
        coef0 = float(kernel.coef0) if kind in (POLY, SIGMOID) else 0.0
        self.formula = Formula(kind, int(kernel.degree), coef0)
        self.rows = self.embed(X, overwrite=order is not None)
        far = self.rows.norms.max(initial=0) > _LARGEST_NORM_FOR_PRODUCTS
        if kind == RBF and far:
            self.formula = self.formula._replace(kind=RBF_BY_DIFFERENCES)
        elif kind == LAPLACIAN and self._sparse and not far:
            self.formula = self.formula._replace(kind=LAPLACIAN_BY_EXCESS)

    def embed(self, X: Matrix, overwrite: bool = False) -> Rows:
        """Return the rows of X in this space's layout, origin and units."""
        X = in_layout(X, self._sparse)
        if self.formula.kind == PRECOMPUTED:
            return as_rows(X)
        with np.errstate(over="ignore", invalid="ignore"):
            if overwrite and not self._sparse:  # A copy's fresh pages cost more than the sum.
                X -= self.centre
            else:
                X = shifted(X, self.centre)
            X *= self._scale
            rows = as_rows(X)
            in_range = (rows.norms + self._magnitudes(rows.norms)).max(initial=0) < _LARGEST_VALUE
        if not in_range:
            raise DataError(
                f"The {self.kernel.name} kernel overflows on these values. Scale the columns"
                " (with StandardScaler, for one), or lower gamma or degree."
            )
        return rows

    def magnitudes(self) -> Floats:
        """Return for each row x a bound on |K(x, ·)| over the rows of this space."""
        if self.formula.kind == PRECOMPUTED:
            K = self.rows.dense
            return np.asarray(np.maximum(K.max(axis=1), -K.min(axis=1)))
        return self._magnitudes(self.rows.norms)

    def _magnitudes(self, norms: Floats) -> Floats:
        kind, degree, coef0 = self.formula
        if kind not in (LINEAR, POLY):
            return np.ones(len(norms))
        product: Floats = np.sqrt(norms) * math.sqrt(norms.max(initial=0))
        return product if kind == LINEAR else (product + abs(coef0)) ** degree

    def roundings(self) -> Floats:
        """Return for each row x the error of K(x, ·) in float64, in roundings of its magnitude.

        A distance that comes from products has the rounding of ‖x‖², however small it is itself.
        """
        norms = self.rows.norms
        return np.maximum(norms, 1.0) if self.formula.kind == RBF else np.ones(len(norms))

    def float32_errors(self) -> Floats:
        """Return for each row x an allowance for the error of K(x, ·) computed in float32.

        A sum of d terms is allowed √d + 4 roundings. For the RBF kernel the other row drops
        out, because (‖x‖² + ‖z‖²) exp(−‖x − z‖²) ≤ 3‖x‖² + 1.
        """
        kind, degree, _ = self.formula
        norms, length = self.rows.norms, self.rows.mean_length
        if kind == PRECOMPUTED:
            return np.full(len(norms), np.inf)
        if kind in (LINEAR, POLY):
            size = self.magnitudes() * (degree if kind == POLY else 1)
        elif kind == SIGMOID:
            size = 1 + np.sqrt(norms) * math.sqrt(norms.max())
        elif kind == LAPLACIAN:
            size = 1 + np.sqrt(norms * length)
        elif kind == LAPLACIAN_BY_EXCESS:
            size = 2 + 3 * np.sqrt(norms * np.diff(self.rows.starts))  # bounds 2 + 3‖x‖₁
        else:
            size = 2 + 3 * norms
        return np.asarray(2.0**-24 * (math.sqrt(length) + 4) * size + 1e-37)


def kernel_matrix(formula: Formula, A: Rows, ia: Ints, B: Rows, ib: Ints) -> Floats:
    """Return K(A[ia[a]], B[ib[b]]) as a matrix. A precomputed kernel reads A[ia[a], ib[b]]."""
    out = np.empty((len(ia), len(ib)), A.dense.dtype)
    keep = Keep(np.arange(len(ia)), out.ravel(), len(ib))
    sweep(formula, B, ib, A, ia, scratch_for(formula, A), NO_ACROSS, NO_DOWN, keep)
    return out


def is_convex_on(K: Floats, index: Ints) -> bool:
    """Tell whether βᵀKβ ≥ 0, up to rounding, for every β on these rows that sums to zero.

    The test is a Cholesky factorisation, so past 5,000 rows it is not tried and the answer is no.
    """
    if len(index) > 5000:
        return False
    block = K[np.ix_(index, index)]
    rounding = 64 * len(index) * np.finfo(float).eps * np.abs(block).max()
    block -= block.mean(axis=0)
    block -= block.mean(axis=1, keepdims=True)
    block.flat[:: len(index) + 1] += rounding + np.finfo(float).tiny
    try:
        np.linalg.cholesky(block)
    except np.linalg.LinAlgError:
        return False
    return True
