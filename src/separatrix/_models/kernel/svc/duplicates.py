"""Equal rows of one class act as one row with their summed bound, and are solved as one."""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Ints, Matrix

# Below these, finding the twins costs about what merging them saves.
_LEAST_ROWS, _LEAST_SHARE = 2000, 0.03


class Twins:
    """`members` and `U` describe the merged problem, and `spread` undoes the merging."""

    def __init__(self, X: Matrix, members: list[Ints], U: Floats, comparable: bool) -> None:
        self.members, self.U, self._everyone, self._own_U = members, U, members, U
        # For each class, where its rows' leaders are among its merged members.
        self._places: list[Ints] = []
        rows = np.concatenate(members)
        if not comparable or len(rows) < _LEAST_ROWS or np.isinf(U[rows[0]]):
            return
        leaders = _leaders(X, members)
        if leaders is not None:
            self.U = np.asarray(np.bincount(leaders[rows], U[rows], len(U)), np.float64)
            merged = [np.unique(leaders[rows], return_inverse=True) for rows in members]
            self.members, self._places = [m[0] for m in merged], [m[1] for m in merged]

    def spread(self, i: int, j: int, beta: Floats, factor: float) -> tuple[Ints, Floats]:
        """Return a pair's support vectors and their multipliers, under bounds of `factor` × U.

        Each multiplier is shared among its twins, in proportion to their bounds.
        """
        rows = np.concatenate([self.members[i], self.members[j]])
        if self._places:
            places = np.concatenate([self._places[i], len(self.members[i]) + self._places[j]])
            share = (beta / (factor * self.U[rows]))[places]
            rows = np.concatenate([self._everyone[i], self._everyone[j]])
            beta = share * (factor * self._own_U[rows])
        (kept,) = beta.nonzero()
        return rows[kept], beta[kept]


def _leaders(X: Matrix, members: list[Ints]) -> Ints | None:
    """Return for each row the first of its class that equals it, or None if few have a twin."""
    with np.errstate(over="ignore", invalid="ignore"):
        keys = X @ np.random.default_rng(0).random(X.shape[1])
    leaders = np.arange(len(keys))
    for rows in members:
        _, first, group = np.unique(keys[rows], return_index=True, return_inverse=True)
        leaders[rows] = rows[first][group]
    followers = np.flatnonzero(leaders != np.arange(len(keys)))
    if len(followers) < _LEAST_SHARE * sum(map(len, members)):
        return None
    # Equal keys are only a hint: rounding can hide a small column beside a large one.
    for block in np.array_split(followers, 1 + len(followers) // 4096):
        differ = X[block] != X[leaders[block]]
        strangers = block[np.diff(differ.indptr) > 0 if sparse.issparse(X) else differ.any(axis=1)]
        leaders[strangers] = strangers
    return leaders
