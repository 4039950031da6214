"""A basis in which the columns of a tall matrix Z are orthonormal, found by blocks of rows.

A pivoted Cholesky factor of ZᵀZ settles the well-conditioned directions. ZᵀZ has lost half the
digits, so the others are measured on Z itself, by QR. Each pass adds or stacks what the blocks
give, and needs only one block at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._numerics.linear_algebra import weighted_gram

_BLOCK_NUMBERS = 2**21
_LEAST_PIVOT = 1e-4
# Pivoting can miss a small singular value, but the inverse of the factor cannot.
_LARGEST_INVERSE = 1e4
RANK_CUTOFF = 1e-11


@dataclass(frozen=True)
class Centred:
    """The matrix A − u vᵀ, never formed, so that a sparse A stays sparse."""

    A: Matrix
    u: Floats
    v: Floats

    def __matmul__(self, V: Floats) -> Floats:
        return np.asarray(self.A @ V - np.outer(self.u, self.v @ V))

    @property
    def T(self) -> "Centred":
        return Centred(self.A.T, self.v, self.u)

    def columns(self, chosen: Ints) -> "Centred":
        if len(chosen) == len(self.v):
            return self
        return Centred(self.A[:, chosen], self.u, self.v[chosen])

    def gram(self) -> Floats:
        gram = weighted_gram(self.A, np.ones(len(self.u)))
        half = np.outer(self.u @ self.A - (self.u @ self.u) / 2 * self.v, self.v)
        gram -= half
        gram -= half.T
        return gram

    def blocks(self, width: int) -> Iterator["Centred"]:
        """Yield blocks of rows that would be small if dense with `width` columns."""
        A = self.A.tocsr() if sparse.issparse(self.A) else self.A
        step = max(_BLOCK_NUMBERS // width, width)
        for start in range(0, len(self.u), step):
            yield Centred(A[start : start + step], self.u[start : start + step], self.v)


class Whitening(NamedTuple):
    basis: Floats  # T, with TᵀZᵀZ T = I; so T Tᵀ is the pseudo-inverse of ZᵀZ
    null: Floats  # orthonormal columns that span what Z sends to nothing


def whiten(parts: Sequence[Centred], noise: Floats) -> Whitening:
    """Whiten the matrix that `parts` make when stacked. Its columns have norms of about 1.

    `noise` is the norm of each column's rounding error. What it can explain counts as nothing.
    """
    gram = parts[0].gram()
    for part in parts[1:]:
        gram += part.gram()
    firm, doubtful = _split(gram)
    width = doubtful.shape[1]
    if width == 0:
        return Whitening(firm, doubtful)

    def blocks() -> Iterator[Centred]:
        return (block for part in parts for block in part.blocks(width))

    # The rounding of ZᵀZ has left a little of the firm directions in the others.
    doubtful -= firm @ (firm.T @ sum(Z.T @ (Z @ doubtful) for Z in blocks()))
    doubtful = np.linalg.qr(doubtful)[0]
    R = np.zeros((width, width))
    for Z in blocks():
        R = np.asarray(np.linalg.qr(np.vstack([R, Z @ doubtful]), mode="r"))
    _, sizes, turn = np.linalg.svd(R)
    directions = doubtful @ turn.T
    real = sizes > RANK_CUTOFF + noise @ np.abs(directions)
    basis, null = np.hstack([firm, directions[:, real] / sizes[real]]), directions[:, ~real]
    return Whitening(basis - null @ (null.T @ basis), null)


def _split(gram: Floats) -> tuple[Floats, Floats]:
    """Return a whitening basis of the well-conditioned columns, and the remaining directions."""
    d = len(gram)
    R, order, rank, _ = linalg.lapack.dpstrf(gram.T, tol=_LEAST_PIVOT, overwrite_a=True)
    inverse = np.triu(linalg.lapack.dtrtri(R[:rank, :rank])[0]) if rank else np.empty((0, 0))
    if np.abs(inverse).max(initial=0) > _LARGEST_INVERSE:
        return np.empty((d, 0)), np.eye(d)
    kept, left = order[:rank] - 1, order[rank:] - 1
    firm, doubtful = np.zeros((d, rank)), np.zeros((d, d - rank))
    firm[kept] = inverse
    doubtful[kept], doubtful[left] = -inverse @ R[:rank, rank:], np.eye(d - rank)
    return firm, doubtful
