"""Whitening: a basis in which the columns of a tall matrix Z are orthonormal.

A pivoted Cholesky factorisation of ZᵀZ gives the well-conditioned directions. Forming ZᵀZ loses
half the digits, so the other directions are measured on Z itself, by QR. Each pass over Z needs
only one block of rows at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._numerics.linear_algebra import qr_r, weighted_gram

_BLOCK_NUMBERS = 2**21
_MIN_PIVOT = 1e-4
# Pivoting can miss a small singular value, but the inverse of the factor cannot.
_MAX_INVERSE = 1e4
_RANK_CUTOFF = 1e-11


@dataclass(frozen=True)
class CentredMatrix:
    """The matrix A − u vᵀ, never formed, so that a sparse A stays sparse."""

    A: Matrix
    u: Floats
    v: Floats

    def __matmul__(self, V: Floats) -> Floats:
        return np.asarray(self.A @ V - np.outer(self.u, self.v @ V))

    @property
    def T(self) -> "CentredMatrix":
        return CentredMatrix(self.A.T, self.v, self.u)

    def columns(self, chosen: Ints) -> "CentredMatrix":
        if len(chosen) == len(self.v):
            return self
        return CentredMatrix(self.A[:, chosen], self.u, self.v[chosen])

    def gram(self) -> Floats:
        gram = weighted_gram(self.A, np.ones(len(self.u)))
        half = np.outer(self.u @ self.A - (self.u @ self.u) / 2 * self.v, self.v)
        gram -= half
        gram -= half.T
        return gram

    def blocks(self, width: int) -> Iterator["CentredMatrix"]:
        """Yield blocks of rows that would be small if dense with `width` columns."""
        A = self.A.tocsr() if sparse.issparse(self.A) else self.A
        step = max(_BLOCK_NUMBERS // width, width)
        for start in range(0, len(self.u), step):
            yield CentredMatrix(A[start : start + step], self.u[start : start + step], self.v)


def scale_in_place(A: Matrix, row_factors: Floats, column_divisors: Floats) -> None:
    if sparse.issparse(A):
        A.data = A.data / column_divisors[A.indices] * np.repeat(row_factors, np.diff(A.indptr))
    else:
        A /= column_divisors
        A *= row_factors[:, None]


class Whitening(NamedTuple):
    basis: Floats  # T, with TᵀZᵀZ T = I; so T Tᵀ is the pseudo-inverse of ZᵀZ
    null: Floats  # orthonormal columns that span the null space of Z


def whiten(parts: Sequence[CentredMatrix], noise: Floats) -> Whitening:
    """Whiten the matrix that `parts` make when stacked. Its columns have norms of about 1.

    `noise` is the norm of each column's rounding error. A direction within that error is null.
    """
    gram = parts[0].gram()
    for part in parts[1:]:
        gram += part.gram()
    stable, unstable = _split(gram)
    width = unstable.shape[1]
    if width == 0:
        return Whitening(stable, unstable)

    def blocks() -> Iterator[CentredMatrix]:
        return (block for part in parts for block in part.blocks(width))

    # Rounding in ZᵀZ leaves the two sets not quite orthogonal, so project once more.
    unstable -= stable @ (stable.T @ sum(Z.T @ (Z @ unstable) for Z in blocks()))
    unstable = np.linalg.qr(unstable)[0]
    R: Floats = np.zeros((width, width))
    for Z in blocks():
        R = qr_r(R, Z @ unstable)
    _, singular_values, Vt = np.linalg.svd(R)
    directions = unstable @ Vt.T
    nonzero = singular_values > _RANK_CUTOFF + noise @ np.abs(directions)
    basis = np.hstack([stable, directions[:, nonzero] / singular_values[nonzero]])
    null = directions[:, ~nonzero]
    return Whitening(basis - null @ (null.T @ basis), null)


def _split(gram: Floats) -> tuple[Floats, Floats]:
    """Return a whitening basis of the well-conditioned columns, and the remaining directions."""
    d = len(gram)
    R, order, rank, _ = linalg.lapack.dpstrf(gram.T, tol=_MIN_PIVOT, overwrite_a=True)
    inverse = np.triu(linalg.lapack.dtrtri(R[:rank, :rank])[0]) if rank else np.empty((0, 0))
    if np.abs(inverse).max(initial=0) > _MAX_INVERSE:
        return np.empty((d, 0)), np.eye(d)
    kept, left = order[:rank] - 1, order[rank:] - 1
    stable, unstable = np.zeros((d, rank)), np.zeros((d, d - rank))
    stable[kept] = inverse
    unstable[kept], unstable[left] = -inverse @ R[:rank, rank:], np.eye(d - rank)
    return stable, unstable
