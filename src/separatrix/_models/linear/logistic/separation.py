"""Detection of complete or quasi-complete separation, under which the likelihood has no maximum.

A margin is a row's score for its own class minus its score for another. A *witness* is a direction
for the weights that lowers no margin and raises at least one. It has a row for each class. The
general search is the linear programme

    maximise the sum of the margins' changes,  each ≥ 0,  over directions in [−1, 1].

It is solved by constraint generation, since few constraints are active. Cheaper candidates are
tried first, and every witness is checked in float64.
"""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from separatrix._core.errors import SeparationError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.linear.newton.design import Design
from separatrix._models.linear.newton.products import scores_of, transpose_times
from separatrix._numerics.linear_programme import solutions
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.monitor import Monitor

# A margin may fall by this fraction of the size of its terms, and still count as not lowered.
RESOLUTION = 1e-9
_MIN_BATCH = 256


def check_single_columns(X: Matrix, y: Ints, classes: int, intercept: bool) -> None:
    """Raise `SeparationError` if any column alone separates a class from the others."""
    parts = [X[np.flatnonzero(y == c)] for c in range(classes)]
    low, high = (
        np.array([to_dense_or_csr(end(part, axis=0), as_sparse=False).ravel() for part in parts])
        for end in (type(X).min, type(X).max)
    )
    span = high.max(axis=0) / 2 - low.min(axis=0) / 2
    if not intercept:
        span = np.maximum(high, -low).max(axis=0)
    witness = np.zeros((classes, X.shape[1] + 1))
    for sign, bottom, top in ((1, low, high), (-1, -high, -low)):
        second, first = np.sort(top, axis=0)[-2:]
        others = np.where(top == first, second, first)
        cut = others if intercept else np.zeros_like(others)
        separates = (bottom >= cut) & (cut >= others) & (span > 0)
        slope = np.where(separates, 2.0 ** -np.clip(np.frexp(span)[1], -1000, 1000), 0.0)
        witness[:, :-1] += sign * slope
        witness[:, -1] -= (slope * cut).sum(axis=1)
    if witness.any():
        raise SeparationError("The classes separate.", witness)


def find_witness(
    design: Design, y: Ints, theta: Floats, candidates: Iterable[Floats], monitor: Monitor
) -> Floats | None:
    """Return a witness for Z, or None if there is none or time runs out.

    θ is a fit with a row for each class. Its smallest margins are the first constraints.
    """
    search = _Search(design, y)
    for candidate in candidates:
        if (witness := search.checked(candidate)) is not None:
            return witness
    (classes, width), n = theta.shape, len(y)
    is_own = y == np.arange(classes)[:, None]
    gain = transpose_times(design.rows, classes * is_own - 1.0)[1:].ravel() / n
    batch = max(2 * len(gain), _MIN_BATCH)
    included, priority = is_own.copy(), np.where(is_own, np.inf, search.margins(theta))
    while len(pending := np.flatnonzero(priority < np.inf)):
        included.flat[pending[np.argsort(priority.flat[pending])[:batch]]] = True
        others, rows = np.nonzero(included & ~is_own)
        A = search.constraints(others, rows, classes)
        found = solutions(-gain, monitor, A_ub=-A, b_ub=np.zeros(A.shape[0]), bounds=(-1, 1))
        best = next(found, None)
        if best is None or -best.fun * n <= 1e-8:
            break
        direction = np.vstack([np.zeros(width), best.x.reshape(-1, width)])
        if (witness := search.checked(direction)) is not None:
            return witness
        margins = search.margins(direction)
        priority = np.where(included | (margins >= 0), np.inf, margins / search.lengths)
    return None


class _Search:
    def __init__(self, design: Design, y: Ints) -> None:
        self._design, self._y = design, y
        self._sizes = abs(design.matrix)
        self.lengths = np.sqrt(np.maximum(design.rows.squared_norms, 1e-300))

    def margins(self, direction: Floats) -> Floats:
        f = scores_of(self._design.rows, np.ascontiguousarray(direction))
        return np.asarray(f[self._y, np.arange(len(self._y))] - f)

    def checked(self, direction: Floats) -> Floats | None:
        """Return the direction with its rounding noise set to zero, if that is a witness."""
        direction = direction - np.sort(direction, axis=0)[(len(direction) - 1) // 2]
        top = np.abs(direction).max(initial=0)
        if not 0 < top < np.inf:
            return None
        for negligible in (1e-4, 1e-10, 0.0):
            cleared = np.where(np.abs(direction) > negligible * top, direction / top, 0.0)
            margins = self.margins(cleared)
            noise = RESOLUTION * (self._sizes @ np.abs(cleared).max(axis=0))
            if (margins >= -noise).all() and (margins > 1e3 * noise).any():
                return cleared
        return None

    def constraints(self, others: Ints, rows: Ints, classes: int) -> Matrix:
        """Return the map from a direction, without its first row, to these margins' changes."""
        Z = sparse.coo_array(self._design.matrix[rows])
        width, values = Z.shape[1], Z.data / self.lengths[rows][Z.row]
        indices = [self._y[rows][Z.row] * width + Z.col, others[Z.row] * width + Z.col]
        entries = np.concatenate([values, -values]), (np.tile(Z.row, 2), np.concatenate(indices))
        return sparse.csc_array(entries, (len(rows), classes * width))[:, width:]
