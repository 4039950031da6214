"""The exact minimum of Σ s max(0, 1 − y (aᵀx + b)), through the dual of its slack form:

    maximise Σ α   subject to   Σ α y (x, 1) = 0,  0 ≤ α ≤ s.

That has one constraint a column, not one a row, and their multipliers are (a, b). The minimiser
is often not unique, so the programme is put in a form that does not depend on the order of the
rows, on repeats, on the layout, or on the columns' units and offsets.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from separatrix._math.linear_algebra import column_spreads
from separatrix._math.rows import in_layout, shifted
from separatrix._runtime.monitor import Monitor
from separatrix._solvers.linear_programme import solutions
from separatrix._types import Floats, Ints, Matrix


class Vertex(NamedTuple):
    coef: Floats
    intercept: float
    alpha: Floats
    steps: int


class HebbianProgramme:
    """What the programmes of all classes share. Every row must have weight."""

    def __init__(self, X: Matrix, codes: Ints, weights: Floats, fit_intercept: bool) -> None:
        X = in_layout(X, as_sparse=True)
        first, self._group = _distinct_rows(X, codes)
        X, self._first = X[first], first
        self._centre = _medians(X) if fit_intercept else np.zeros(X.shape[1])
        Z = shifted(X, self._centre)
        self._spread = column_spreads(Z)
        Z.data /= self._spread[Z.indices]
        self._A = sparse.hstack([Z, np.full((len(first), 1), float(fit_intercept))], "csr")
        totals = np.bincount(self._group, weights)
        self._bounds = np.column_stack([np.zeros(len(first)), totals / totals.max()])
        # A merged row's multiplier is shared out among its copies.
        self._parts = weights / totals[self._group] * totals.max()

    def vertices(self, y: Floats, monitor: Monitor) -> Iterator[Vertex]:
        """Yield the solution for labels y = ±1, by one method after another."""
        signed = sparse.diags_array(y[self._first]) @ self._A
        n, width = signed.shape
        for result in solutions(
            -np.ones(n),
            monitor,
            presolve=False,
            A_eq=signed.T,
            b_eq=np.zeros(width),
            bounds=self._bounds,
        ):
            theta = 0.0 - result.eqlin.marginals
            coef = theta[:-1] / self._spread
            alpha = np.maximum(result.x, 0.0)[self._group] * self._parts
            yield Vertex(coef, float(theta[-1] - coef @ self._centre), alpha, int(result.nit))


def _medians(X: Matrix) -> Floats:
    """Return each column's lower median. It is zero in a column that is mostly zero."""
    n, d = X.shape
    full, medians = np.flatnonzero(2 * np.bincount(X.indices, minlength=d) >= n), np.zeros(d)
    medians[full] = np.partition(X[:, full].toarray(), (n - 1) // 2, axis=0)[(n - 1) // 2]
    return medians


def _distinct_rows(X: Matrix, codes: Ints) -> tuple[Ints, Ints]:
    """Return one copy of each labelled row, in a canonical order, and each row's place in that."""
    low, high = (end.toarray().ravel() for end in (X.min(axis=0), X.max(axis=0)))
    # Sorting by a fixed, generic projection brings equal rows together.
    direction = np.random.RandomState(0).uniform(1, 2, X.shape[1])
    Z = shifted(X, _medians(X))
    Z.data /= np.where(high > low, high / 2 - low / 2, 1.0)[Z.indices]
    order = np.lexsort((codes, Z @ direction))
    differences = sparse.csr_array(X[order[1:]] != X[order[:-1]])
    is_new = np.append(True, (np.diff(differences.indptr) > 0) | (np.diff(codes[order]) != 0))
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(is_new) - 1
    return order[is_new], group
