"""Proofs that a likelihood has no maximum: a change of the weights that lowers no margin.

A margin is a row's own score less another class's. A *witness* lowers none and raises at least
one. It has a line for each class. The general search is the linear programme

    maximise the sum of all margins' changes,  each ≥ 0,  over directions in [−1, 1],

whose constraints are added as they are violated: few of them matter, however many rows there are.
Cheaper candidates are tried first, and every witness is checked in float64.
"""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.linear.newton.design import Design
from separatrix._models.linear.newton.products import moments_of, scores_of
from separatrix._numerics.linear_programme import solutions
from separatrix._numerics.rows import in_layout
from separatrix._runtime.monitor import Monitor

# The share of a score's terms by which a margin may fall and still count as not lowered.
RESOLUTION = 1e-9
_LEAST_BATCH = 256


def by_single_columns(X: Matrix, y: Ints, classes: int, intercept: bool) -> Floats | None:
    """Return a witness, in X's units, made of every column that alone sets a class apart."""
    parts = [X[np.flatnonzero(y == c)] for c in range(classes)]
    low, high = (
        np.array([in_layout(end(part, axis=0), as_sparse=False).ravel() for part in parts])
        for end in (type(X).min, type(X).max)
    )
    span = high.max(axis=0) / 2 - low.min(axis=0) / 2
    if not intercept:
        span = np.maximum(high, -low).max(axis=0)
    witness = np.zeros((classes, X.shape[1] + 1))
    for sign, bottom, top in ((1, low, high), (-1, -high, -low)):
        second, first = np.sort(top, axis=0)[-2:]
        rivals = np.where(top == first, second, first)
        cut = rivals if intercept else np.zeros_like(rivals)
        apart = (bottom >= cut) & (cut >= rivals) & (span > 0)
        slope = np.where(apart, 2.0 ** -np.clip(np.frexp(span)[1], -1000, 1000), 0.0)
        witness[:, :-1] += sign * slope
        witness[:, -1] -= (slope * cut).sum(axis=1)
    return witness if witness.any() else None


def find_witness(
    design: Design, y: Ints, theta: Floats, candidates: Iterable[Floats], monitor: Monitor
) -> Floats | None:
    """Return a witness for Z, or None if there is none or time runs out.

    θ, a fit with a line for each class, tells which constraints are likely to matter.
    """
    search = _Search(design, y)
    for candidate in candidates:
        if (witness := search.checked(candidate)) is not None:
            return witness
    (classes, width), n = theta.shape, len(y)
    is_own = y == np.arange(classes)[:, None]
    gain = moments_of(design.rows, classes * is_own - 1.0)[1:].ravel() / n
    batch = max(2 * len(gain), _LEAST_BATCH)
    taken, worry = is_own.copy(), np.where(is_own, np.inf, search.margins(theta))
    while len(open_places := np.flatnonzero(worry < np.inf)):
        taken.flat[open_places[np.argsort(worry.flat[open_places])[:batch]]] = True
        rivals, rows = np.nonzero(taken & ~is_own)
        A = search.constraints(rivals, rows, classes)
        found = solutions(-gain, monitor, A_ub=-A, b_ub=np.zeros(A.shape[0]), bounds=(-1, 1))
        best = next(found, None)
        if best is None or -best.fun * n <= 1e-8:
            break
        direction = np.vstack([np.zeros(width), best.x.reshape(-1, width)])
        if (witness := search.checked(direction)) is not None:
            return witness
        margins = search.margins(direction)
        worry = np.where(taken | (margins >= 0), np.inf, margins / search.lengths)
    return None


class _Search:
    def __init__(self, design: Design, y: Ints) -> None:
        self._design, self._y = design, y
        self._sizes = abs(design.matrix)
        self.lengths = np.sqrt(np.maximum(design.rows.norms, 1e-300))

    def margins(self, direction: Floats) -> Floats:
        f = scores_of(self._design.rows, np.ascontiguousarray(direction))
        return np.asarray(f[self._y, np.arange(len(self._y))] - f)

    def checked(self, direction: Floats) -> Floats | None:
        """Return the direction, cleared of what is only rounding, if that is a witness."""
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

    def constraints(self, rivals: Ints, rows: Ints, classes: int) -> Matrix:
        """Return the map from a direction, less its first line, to these margins' changes."""
        Z = sparse.coo_array(self._design.matrix[rows])
        width, values = Z.shape[1], Z.data / self.lengths[rows][Z.row]
        places = [self._y[rows][Z.row] * width + Z.col, rivals[Z.row] * width + Z.col]
        entries = np.concatenate([values, -values]), (np.tile(Z.row, 2), np.concatenate(places))
        return sparse.csc_array(entries, (len(rows), classes * width))[:, width:]
