"""Duplicate rows of one class act as one row with their summed C, and are solved as one."""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Ints, Matrix

# Below these, finding the duplicates costs about what merging them saves.
_MIN_ROWS, _MIN_SHARE = 2000, 0.03


class MergedRows:
    """`members` and `C` describe the merged problem, and `expand` undoes the merging."""

    def __init__(self, X: Matrix, members: list[Ints], C: Floats, comparable: bool) -> None:
        self.members, self.C, self._all_members, self._row_C = members, C, members, C
        # For each class and each of its rows, an index into the class's merged members.
        self._inverse: list[Ints] = []
        rows = np.concatenate(members)
        if not comparable or len(rows) < _MIN_ROWS or np.isinf(C[rows[0]]):
            return
        originals = _first_occurrences(X, members)
        if originals is not None:
            self.C = np.asarray(np.bincount(originals[rows], C[rows], len(C)), np.float64)
            merged = [np.unique(originals[rows], return_inverse=True) for rows in members]
            self.members, self._inverse = [m[0] for m in merged], [m[1] for m in merged]

    def expand(self, i: int, j: int, beta: Floats, factor: float) -> tuple[Ints, Floats]:
        """Return a pair's support vectors and their multipliers, under bounds of `factor` × C.

        Each multiplier is shared among its duplicates, in proportion to their C.
        """
        rows = np.concatenate([self.members[i], self.members[j]])
        if self._inverse:
            inverse = np.concatenate([self._inverse[i], len(self.members[i]) + self._inverse[j]])
            share = (beta / (factor * self.C[rows]))[inverse]
            rows = np.concatenate([self._all_members[i], self._all_members[j]])
            beta = share * (factor * self._row_C[rows])
        (support,) = beta.nonzero()
        return rows[support], beta[support]


def _first_occurrences(X: Matrix, members: list[Ints]) -> Ints | None:
    """Return for each row the first of its class that equals it, or None if few are duplicates."""
    with np.errstate(over="ignore", invalid="ignore"):
        hashes = X @ np.random.default_rng(0).random(X.shape[1])
    originals = np.arange(len(hashes))
    for rows in members:
        _, first, group = np.unique(hashes[rows], return_index=True, return_inverse=True)
        originals[rows] = rows[first][group]
    duplicates = np.flatnonzero(originals != np.arange(len(hashes)))
    if len(duplicates) < _MIN_SHARE * sum(map(len, members)):
        return None
    # Hashes can collide: rounding can hide a small column beside a large one.
    for block in np.array_split(duplicates, 1 + len(duplicates) // 4096):
        differ = X[block] != X[originals[block]]
        distinct = block[np.diff(differ.indptr) > 0 if sparse.issparse(X) else differ.any(axis=1)]
        originals[distinct] = distinct
    return originals
