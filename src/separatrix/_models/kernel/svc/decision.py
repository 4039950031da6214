"""A fitted one-against-one SVM, and its scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.kernel.expansion import ROWS, Reduction, expansion, in_blocks
from separatrix._models.kernel.kernels import FeatureSpace, Kernel
from separatrix._models.kernel.svc.one_vs_one import PairFit
from separatrix._models.kernel.svc.pairwise import pair_places, pairs_after, pairs_of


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
        if self.weights is not None:
            return in_blocks(self._linear_scores, X, self.intercepts, threads, reduce, 16 * ROWS)
        self._check_sizes(X.shape[1])
        return in_blocks(self._kernel_scorer(), X, self.intercepts, threads, reduce)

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

    def _check_sizes(self, width: int) -> None:
        """Compiled code checks no bounds, and users may set the attributes that this is made of."""
        k = len(self.counts)
        if self.vectors is None:
            fits = ((self.support >= 0) & (self.support < width)).all()
        else:
            fits = self.vectors.shape[1] == width
        if not (fits and self.intercepts.shape == (k * (k - 1) // 2,)):
            raise ValueError(
                "The kernel, support_ or intercept_ of this SVC was altered. Fit it again."
            )

    def _linear_scores(self, X: Matrix) -> Floats:
        assert self.weights is not None
        scores = X @ self.weights.T
        return np.asarray(scores.toarray() if sparse.issparse(scores) else scores)

    def _kernel_scorer(self) -> Callable[[Matrix], Floats]:
        k, precomputed = len(self.counts), self.vectors is None
        space = FeatureSpace(self.kernel, np.empty((0, 0)) if precomputed else self.vectors)
        vectors = self.support.astype(np.int64) if precomputed else np.arange(len(self.alpha))
        # Each vector adds only to the pairs in which it has a multiplier.
        holders, rivals = np.nonzero(self.alpha)
        pairs, signs = pair_places(self.owners[holders], rivals, k)
        terms = holders, pairs, signs * self.alpha[holders, rivals]
        return expansion(space, vectors, terms, len(self.intercepts))


def assemble(kernel: Kernel, X: Matrix, classes: Ints, k: int, fits: list[PairFit]) -> Machine:
    """Join the pairs' solutions. Classes that had no rows come last, and lose to all that had."""
    rows, beta = (
        np.concatenate(part) for part in zip(*((f.support, f.beta) for f in fits), strict=True)
    )
    pairs = np.repeat(
        [(fit.first, fit.second) for fit in fits], [len(f.beta) for f in fits], axis=0
    )
    used = np.zeros(len(classes), bool)
    used[rows] = True
    support = np.flatnonzero(used)
    support = support[np.argsort(classes[support], kind="stable")]
    place = np.empty(len(classes), np.int64)
    place[support] = np.arange(len(support))

    alpha = np.zeros((len(support), k))
    alpha[place[rows], np.where(beta > 0, pairs[:, 1], pairs[:, 0])] = np.abs(beta)
    first, second = pairs_of(k)
    fitted = second <= fits[-1].second
    intercepts = np.where(first <= fits[-1].second, 1.0, 0.0)
    intercepts[fitted] = [fit.intercept for fit in fits]

    weights = None
    if kernel.name == "linear":
        each: list[Matrix] = [fit.weights for fit in fits]
        stacked = sparse.vstack(each, "csr") if sparse.issparse(X) else np.vstack(each)
        weights = sparse.eye_array(len(first), format="csc")[:, fitted].tocsr() @ stacked
    vectors = None if kernel.name == "precomputed" else X[support]
    counts = np.bincount(classes[support], minlength=k)
    return Machine(kernel, support, vectors, counts, alpha, intercepts, weights)


def _signed(signs: Floats, rows: Matrix) -> Matrix:
    return sparse.diags_array(signs) @ rows if sparse.issparse(rows) else signs[:, None] * rows
