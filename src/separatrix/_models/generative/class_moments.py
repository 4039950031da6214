"""The first and second moments of each class, merged by the pairwise update of Chan et al.

Second moments are centred on the class's own means, which avoids cancellation. All are measured in
`unit`, a power of two for each column, so that squares neither overflow nor underflow.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Ints
from separatrix._formats.model_file.schema import Shaped, stored
from separatrix._models.generative.masked import (
    MaskedMatrix,
    Membership,
    by_column,
    safe_divide,
    stored_values,
    with_stored,
)
from separatrix._numerics.rows import to_dense_or_csr

_BLOCK_ELEMENTS = 2**19


@stored("GenerativeMoments")
@dataclass(frozen=True)
class Moments:
    """With r = x − mean, and r = 0 and o = 0 in a missing cell (o = 1 otherwise)."""

    unit: Annotated[Floats, Shaped("d", gt=0)]
    counts: Annotated[Floats, Shaped("k d", ge=0)]  # Σ s o
    means: Annotated[Floats, Shaped("k d")]
    squares: Annotated[Floats, Shaped("k d", ge=0)]  # Σ s r²
    scatter: Annotated[Floats | None, Shaped("g d d")]  # Σ s r rᵀ; None if diagonal
    # These two are (classes, columns, columns), and kept only once a cell has been missing.
    pair_counts: Annotated[Floats | None, Shaped("k d d", ge=0)]  # Σ s o oᵀ
    pair_sums: Annotated[Floats | None, Shaped("k d d")]  # Σ s r oᵀ

    def merged(self, other: "Moments") -> "Moments":
        unit = np.maximum(self.unit, other.unit)
        a, b = self._rescaled(unit), other._rescaled(unit)
        counts = a.counts + b.counts
        means = a.means + safe_divide(b.counts, counts) * (b.means - a.means)
        has_missing = a.pair_counts is not None or b.pair_counts is not None
        a, b = a._recentred(means, has_missing), b._recentred(means, has_missing)
        joint = [(part.scatter, part.pair_counts, part.pair_sums) for part in (a, b)]
        sums = (None if x is None or y is None else x + y for x, y in zip(*joint, strict=True))
        return Moments(unit, counts, means, a.squares + b.squares, *sums)

    def _rescaled(self, unit: Floats) -> "Moments":
        f = self.unit / unit
        return replace(
            self,
            unit=unit,
            means=self.means * f,
            squares=self.squares * f * f,
            scatter=None if self.scatter is None else self.scatter * f * f[:, None],
            pair_sums=None if self.pair_sums is None else self.pair_sums * f[:, None],
        )

    def _recentred(self, means: Floats, has_missing: bool) -> "Moments":
        """Return the same sums, taken about other means."""
        shift = self.means - means
        moved = replace(self, means=means, squares=self.squares + self.counts * shift**2)
        if self.scatter is None:
            return moved
        if not has_missing:
            weighted = shift * np.sqrt(self.counts)
            groups = weighted.reshape(len(self.scatter), -1, len(self.unit))
            return replace(moved, scatter=self.scatter + groups.transpose(0, 2, 1) @ groups)
        pair_counts = self.pair_counts
        if pair_counts is None:
            pair_counts = np.repeat(self.counts[:, :, None], len(self.unit), axis=2)
        before = np.zeros_like(pair_counts) if self.pair_sums is None else self.pair_sums
        pair_sums = before + pair_counts * shift[:, :, None]
        change = pair_sums * shift[:, None, :] + shift[:, :, None] * before.transpose(0, 2, 1)
        scatter = self.scatter + sum_by_group(change, len(self.scatter))
        return replace(moved, scatter=scatter, pair_counts=pair_counts, pair_sums=pair_sums)


def sum_by_group(sums: Floats, groups: int) -> Floats:
    """Add up the classes' sums if they share one covariance, which makes them one group."""
    return np.asarray(sums.sum(axis=0, keepdims=True)) if groups == 1 else sums


def class_moments(cells: MaskedMatrix, classes: Membership, groups: int | None) -> Moments:
    """Summarise rows, with a scatter matrix for each of `groups` unless that is None."""
    X = cells.values
    ends = (
        np.ravel(to_dense_or_csr(end, as_sparse=False)) for end in (X.min(axis=0), X.max(axis=0))
    )
    largest = np.maximum(*map(np.abs, ends))
    unit = np.ldexp(0.5, np.frexp(np.maximum(largest, np.finfo(float).tiny))[1])
    X = with_stored(X, stored_values(X) / by_column(X, unit))
    counts = classes.unmasked_weight(cells.missing)
    approximate = safe_divide(classes.sums(X), counts)

    # The corrected two-pass algorithm: a second pass refines the means and gives the squares.
    if sparse.issparse(X):
        X = cells.zero_missing(X)
        zeros = classes.unmasked_weight(with_stored(X, np.ones(X.nnz)) + cells.missing)
        entry_classes = np.repeat(classes.codes, np.diff(X.indptr))
        R = with_stored(X, X.data - approximate[entry_classes, X.indices])
    else:
        zeros, R = np.zeros_like(counts), cells.zero_missing(X - approximate[classes.codes])
    correction = safe_divide(classes.sums(R) - zeros * approximate, counts)
    squares = classes.sums(with_stored(R, np.square(stored_values(R), out=stored_values(R))))
    squares = np.maximum(squares + zeros * approximate**2 - counts * correction**2, 0)
    moments = Moments(unit, counts, approximate + correction, squares, None, None, None)
    if groups is None:
        return moments
    return _with_scatter(moments, MaskedMatrix(X, cells.missing), classes, groups)


def _with_scatter(
    moments: Moments, cells: MaskedMatrix, classes: Membership, groups: int
) -> Moments:
    (k, d), has_missing = moments.means.shape, cells.missing.nnz > 0
    scatter = np.zeros((groups, d, d))
    pair_counts, pair_sums = (
        (np.zeros((k, d, d)), np.zeros((k, d, d))) if has_missing else (None, None)
    )
    for code, rows in _blocks(classes, d, by_class=has_missing or groups > 1):
        root = np.sqrt(classes.weights[rows])[:, None]
        R = (
            to_dense_or_csr(cells.values[rows], as_sparse=False)
            - moments.means[classes.codes[rows]]
        )
        R *= root
        if pair_counts is not None and pair_sums is not None:
            observed = 1 - cells.missing[rows].toarray()
            R *= observed
            observed *= root
            pair_counts[code] += observed.T @ observed
            pair_sums[code] += R.T @ observed
        scatter[code % groups] += R.T @ R
    return replace(moments, scatter=scatter, pair_counts=pair_counts, pair_sums=pair_sums)


def _blocks(classes: Membership, width: int, by_class: bool) -> Iterator[tuple[int, Ints]]:
    """Yield blocks of rows that are small when dense, and of one class each if `by_class`."""
    step = max(_BLOCK_ELEMENTS // width, 256)
    codes = classes.codes if by_class else np.zeros_like(classes.codes)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for code, rows in enumerate(members):
        for start in range(0, len(rows), step):
            yield code, rows[start : start + step]
