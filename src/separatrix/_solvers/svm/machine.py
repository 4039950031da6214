"""A fitted one-against-one SVM, and its scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from separatrix._math.kernels import FeatureSpace, Kernel, kernel_matrix
from separatrix._math.pairwise import pairs_after, pairs_of
from separatrix._runtime.threads import parallel_map, single_threaded_blas
from separatrix._solvers.svm.one_vs_one import PairFit
from separatrix._types import Array, Floats, Ints, Matrix

# Takes the pair scores of a block of rows, and which rows they are.
Reduction = Callable[[Floats, slice], Array]

_TILE_ROWS, _TILE_VECTORS = 256, 512
_BLOCK_NUMBERS = 2**20


@dataclass(frozen=True)
class Machine:
    """Support vectors are grouped by class. Pairs are ordered as in `pairwise`."""

    kernel: Kernel
    support: Ints  # their rows in the training data
    vectors: Matrix | None  # None for a precomputed kernel
    counts: Ints  # by class
    alpha: Floats  # alpha[s, j]: the multiplier of vector s in the pair with class j
    intercepts: Floats
    weights: Matrix | None  # for the linear kernel: one row a pair

    @property
    def owners(self) -> Ints:
        """The class of each support vector."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def renumbered(self, order: Ints) -> "Machine":
        """Return the same machine with new class k being old class order[k]."""
        if np.all(order[:-1] < order[1:]):
            return self
        moved = np.argsort(np.argsort(order)[self.owners], kind="stable")
        places, signs = pairs_after(order)
        return replace(
            self,
            support=self.support[moved],
            vectors=None if self.vectors is None else self.vectors[moved],
            counts=self.counts[order],
            alpha=self.alpha[np.ix_(moved, order)],
            intercepts=signs * self.intercepts[places],
            weights=None if self.weights is None else _signed(signs, self.weights[places]),
        )

    def scores(self, X: Matrix, threads: int, reduce: Reduction) -> Array:
        """Score X a block at a time, and join what `reduce` makes of the blocks."""
        n, d = X.shape
        score = self._linear_scores if self.weights is not None else self._kernel_scorer()
        width = max(len(self.counts) ** 2, 1 if sparse.issparse(X) else d // 4)
        most = _TILE_ROWS * (16 if self.weights is not None else 1)
        step = max(1, min(most, _BLOCK_NUMBERS // width))

        def block(start: int) -> Array:
            rows = slice(start, start + step)
            return reduce(score(X[rows]) + self.intercepts, rows)

        with single_threaded_blas():
            return np.concatenate(parallel_map(block, range(0, n, step), threads))

    def own_scores(self, X: Matrix, classes: Ints, threads: int) -> Floats:
        """Return each row's score for its own class against each of the others."""
        k = len(self.counts)
        first, second = pairs_of(k)
        place, sign = np.zeros((k, k), np.int64), np.zeros((k, k))
        place[first, second] = place[second, first] = np.arange(len(first))
        sign[first, second], sign[second, first] = 1.0, -1.0

        def pick(scores: Floats, rows: slice) -> Floats:
            return sign[classes[rows]] * np.take_along_axis(scores, place[classes[rows]], axis=1)

        return self.scores(X, threads, pick)

    def _linear_scores(self, X: Matrix) -> Floats:
        assert self.weights is not None
        scores = X @ self.weights.T
        return np.asarray(scores.toarray() if sparse.issparse(scores) else scores)

    def _kernel_scorer(self) -> Callable[[Matrix], Floats]:
        k, owners = len(self.counts), self.owners
        first, second = pairs_of(k)
        precomputed = self.vectors is None
        space = FeatureSpace(self.kernel, np.empty((0, 0)) if precomputed else self.vectors)
        columns = self.support.astype(np.int64) if precomputed else np.arange(len(owners))
        # Each tile of support vectors, and within it the run of each class.
        tiles = []
        for left in range(0, len(owners), _TILE_VECTORS):
            tile = slice(left, left + _TILE_VECTORS)
            present, starts = np.unique(owners[tile], return_index=True)
            stops = [*starts[1:], _TILE_VECTORS]
            runs = [(c, slice(a, b)) for c, a, b in zip(present, starts, stops, strict=True)]
            tiles.append((columns[tile], self.alpha[tile], runs))

        def score(X: Matrix) -> Floats:
            queries, everyone = space.embed(X), np.arange(X.shape[0])
            pull = np.zeros((k, k, len(everyone)))  # of class i's vectors, in its pair with j
            for vectors, alpha, runs in tiles:
                if precomputed:
                    K = queries.dense[:, vectors].T
                else:
                    K = kernel_matrix(space.formula, space.rows, vectors, queries, everyone)
                for owner, run in runs:
                    pull[owner] += alpha[run].T @ K[run]
            return np.asarray((pull[first, second] - pull[second, first]).T)

        return score


def assemble(kernel: Kernel, X: Matrix, classes: Ints, k: int, fits: list[PairFit]) -> Machine:
    """Join the pairs' solutions. Classes that had no rows come last, and lose to all that had."""
    used = np.zeros(len(classes), bool)
    for fit in fits:
        used[fit.support] = True
    support = np.flatnonzero(used)
    support = support[np.argsort(classes[support], kind="stable")]
    place = np.empty(len(classes), np.int64)
    place[support] = np.arange(len(support))

    alpha = np.zeros((len(support), k))
    for fit in fits:
        alpha[place[fit.support], np.where(fit.beta > 0, fit.second, fit.first)] = np.abs(fit.beta)
    first, second = pairs_of(k)
    fitted = second <= fits[-1].second
    intercepts = np.where(first <= fits[-1].second, 1.0, 0.0)
    intercepts[fitted] = [fit.intercept for fit in fits]

    weights = None
    if kernel.name == "linear":
        rows: list[Matrix] = [fit.weights for fit in fits]
        stacked = sparse.vstack(rows, "csr") if sparse.issparse(X) else np.vstack(rows)
        weights = sparse.eye_array(len(first), format="csc")[:, fitted].tocsr() @ stacked
    vectors = None if kernel.name == "precomputed" else X[support]
    counts = np.bincount(classes[support], minlength=k)
    return Machine(kernel, support, vectors, counts, alpha, intercepts, weights)


def _signed(signs: Floats, rows: Matrix) -> Matrix:
    return sparse.diags_array(signs) @ rows if sparse.issparse(rows) else signs[:, None] * rows
