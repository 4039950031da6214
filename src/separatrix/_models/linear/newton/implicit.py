"""A dense design matrix that is never stored, so that a large X needs no copy."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._runtime.jit import jit


@dataclass(frozen=True)
class ImplicitMatrix:
    """Z = [(X − centre) × factor, 1], where the ones are optional. Indexing it makes those rows.

    Its products fold the centre into the other operand. That costs digits under a large offset.
    """

    X: Floats  # read-only, and in C order
    centre: Floats
    factor: Floats
    intercept: bool

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.X), self.X.shape[1] + self.intercept

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> Floats:
        return self.view(rows).stored()[0]

    def view(self, rows: Any) -> Self:
        X = self.X[rows]
        X.flags.writeable = False  # So that the loop below is compiled only once.
        return replace(self, X=X)

    def stored(self) -> tuple[Floats, Floats]:
        """Return Z, and its rows' squared norms."""
        Z, norms = np.empty(self.shape), np.empty(len(self))
        _fill(self.X, self.centre, self.factor, Z, norms)
        return Z, norms

    def fill(self, index: Ints, factors: Floats, out: Floats) -> None:
        """Set `out`, of either precision, to these rows times their factors."""
        _fill_scaled(self.X, self.centre, self.factor, index, factors, out)

    def weights_for_X(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return W, and a column b, such that θ Zᵀ = W Xᵀ + b."""
        W = theta[:, : len(self.factor)] * self.factor
        return W, (self.intercept * theta[:, -1] - W @ self.centre)[:, None]

    def correlations(self, rho_X: Floats, rho: Floats) -> Floats:
        """Return ρ Z, given ρ X."""
        totals = rho.sum(axis=1, keepdims=True)
        return np.hstack(
            [(rho_X - totals * self.centre) * self.factor, totals[:, : self.intercept]]
        )


@jit
def _fill(X: Floats, centre: Floats, factor: Floats, Z: Floats, norms: Floats) -> None:
    for k in range(len(X)):
        z = Z[k]
        z[-1] = 1.0  # Overwritten if there is no intercept.
        for j in range(len(centre)):
            z[j] = (X[k, j] - centre[j]) * factor[j]
        norms[k] = np.dot(z, z)


@jit
def _fill_scaled(
    X: Floats, centre: Floats, factor: Floats, index: Ints, factors: Floats, out: Floats
) -> None:
    for i in range(len(index)):
        x, z, size = X[index[i]], out[i], factors[i]
        z[-1] = size
        for j in range(len(centre)):
            z[j] = (x[j] - centre[j]) * factor[j] * size
