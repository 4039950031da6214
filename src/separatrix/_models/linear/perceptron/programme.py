"""The exact minimum of Σ s max(0, 1 − y (aᵀx + b)), through the dual linear programme

    maximise Σ α   subject to   Σ α y (x, 1) = 0,  0 ≤ α ≤ s.

The dual has one constraint for each column, and their multipliers are (a, b). The minimiser is
often not unique, so the programme is put in a canonical form. It does not depend on the order of
the rows, on duplicates, on sparsity, or on the columns' units and offsets.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.linear.perceptron.loss import RESOLUTION
from separatrix._numerics.deviations import MedianCentredRows, Scaled
from separatrix._numerics.linear_programme import MAX_RESCALINGS, solutions
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.monitor import Monitor


class Vertex(NamedTuple):
    coef: Floats
    intercept: float
    alpha: Floats
    steps: int


class HingeProgramme:
    """What the programmes of all classes share. Every row must have weight."""

    def __init__(self, X: Matrix, codes: Ints, weights: Floats, fit_intercept: bool) -> None:
        X = to_dense_or_csr(X, as_sparse=True)
        self._first, self._group = _distinct_rows(X, codes)
        self._rows = MedianCentredRows(X[self._first], fit_intercept)
        totals = np.bincount(self._group, weights)
        self._bounds = totals / totals.max()
        # A merged row's multiplier is shared out among its copies.
        self._parts = weights / totals[self._group] * totals.max()

    def vertices(self, y: Floats, monitor: Monitor) -> Iterator[Vertex]:
        """Yield solutions for y = ±1, raw and corrected, from each method and scaling."""
        y, close = y[self._first], np.zeros(len(self._rows.centre), bool)
        for _ in range(MAX_RESCALINGS):
            missed = close
            for found in self._solved(y, self._rows.scaled(close), monitor):
                yield found._replace(alpha=found.alpha[self._group] * self._parts)
                missed = missed | (self._rows.relative_residual(found.alpha * y) > RESOLUTION / 10)
                alpha = self._rows.balanced(found.alpha, y, self._bounds)
                yield found._replace(alpha=alpha[self._group] * self._parts)
            if np.array_equal(missed, close):
                return
            close = missed

    def _solved(self, y: Floats, scaled: Scaled, monitor: Monitor) -> Iterator[Vertex]:
        A, units, lengths = scaled
        for result in solutions(
            -1 / lengths,
            monitor,
            presolve=False,
            A_eq=(sparse.diags_array(y) @ A).T,
            b_eq=np.zeros(A.shape[1]),
            bounds=np.column_stack([np.zeros(len(y)), self._bounds * lengths]),
        ):
            theta = 0.0 - result.eqlin.marginals
            coef, alpha = theta[:-1] / units, np.maximum(result.x, 0.0) / lengths
            yield Vertex(coef, float(theta[-1] - coef @ self._rows.centre), alpha, int(result.nit))


def _distinct_rows(X: Matrix, codes: Ints) -> tuple[Ints, Ints]:
    """Return one copy of each labelled row, in a canonical order, and each row's index in that."""
    low, high = (end.toarray().ravel() for end in (X.min(axis=0), X.max(axis=0)))
    # Sorting by a fixed, generic projection brings equal rows together.
    direction = np.random.RandomState(0).uniform(1, 2, X.shape[1])
    Z = MedianCentredRows(X, centred=True).Z
    Z.data /= np.where(high > low, high / 2 - low / 2, 1.0)[Z.indices]
    order = np.lexsort((codes, Z @ direction))
    differences = sparse.csr_array(X[order[1:]] != X[order[:-1]])
    is_new = np.append(True, (np.diff(differences.indptr) > 0) | (np.diff(codes[order]) != 0))
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(is_new) - 1
    return order[is_new], group
