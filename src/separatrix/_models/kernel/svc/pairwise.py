"""From the scores of pairs of classes to votes and probabilities.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …, and a positive score favours the first.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.fitted import RUNNER_UP_SCORE

# LIBSVM's floor on a pair's probability. Certainty would make the coupling singular.
MIN_PROBABILITY = 1e-7
# The logit of a class that had rows against one that had none: larger than any fitted offset.
CERTAIN_LOGIT = 40.0


def rows_by_class(classes: Ints, weights: Floats, count: int) -> list[Ints]:
    """Return the rows of positive weight, for each of the first `count` classes."""
    rows = np.flatnonzero(weights)
    rows = rows[np.argsort(classes[rows], kind="stable")]
    return np.split(rows, np.cumsum(np.bincount(classes[rows], minlength=count))[: count - 1])


class PairRows(NamedTuple):
    """The rows of several pairs, end to end. Each pair has its first class's, then its second's."""

    pairs: Ints
    starts: Ints  # of each pair
    rows: Ints
    others: Ints  # for each row, the other class of its pair
    y: Floats  # 1 in the first class, and −1 in the second


def rows_by_pair(members: list[Ints], n_classes: int) -> Iterator[PairRows]:
    """Yield each class's pairs with all later classes. Classes with no rows are left out."""
    counts, rows = np.array([len(own) for own in members]), np.concatenate(members)
    class_starts, present = np.cumsum(counts) - counts, np.flatnonzero(counts)
    for i in present[:-1]:
        later = present[present > i]
        sizes = counts[i] + counts[later]
        starts, j = np.cumsum(sizes) - sizes, np.repeat(later, sizes)
        position = np.arange(len(j)) - np.repeat(starts, sizes)
        is_first = position < counts[i]
        position += np.where(is_first, class_starts[i], class_starts[j] - counts[i])
        pairs, others = pair_table(n_classes)[0][i, later], np.where(is_first, j, i)
        yield PairRows(pairs, starts, rows[position], others, np.where(is_first, 1.0, -1.0))


@lru_cache(maxsize=8)
def pairs_of(n_classes: int) -> tuple[Ints, Ints]:
    first, second = np.triu_indices(n_classes, 1)
    return first, second


def renumbered_pairs(order: Ints) -> tuple[Ints, Floats]:
    """Return each pair's old index and sign, once new class k is old class order[k]."""
    first, second = pairs_of(len(order))
    return pair_indices(order[first], order[second], len(order))


def pair_indices(first: Ints, second: Ints, k: int) -> tuple[Ints, Floats]:
    """Return the index of each pair of classes, and the sign that favours `first` in it."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * k - low - 1) // 2 + high - low - 1, np.where(first < second, 1.0, -1.0)


def pair_coefficients(alpha: Floats, classes: Ints) -> Matrix:
    """Return β, in CSR form, with a column for each pair.

    alpha[r, j] is the multiplier of row r, whose class is classes[r], in its pair with class j.
    """
    n, k = alpha.shape
    stored = np.flatnonzero(alpha)
    indptr = np.searchsorted(stored, np.arange(n + 1) * k)
    cells = stored + np.repeat((classes - np.arange(n)) * k, np.diff(indptr))
    pairs, signs = (table.ravel()[cells] for table in pair_table(k))
    return sparse.csr_array((signs * alpha.ravel()[stored], pairs, indptr), (n, k * (k - 1) // 2))


@lru_cache(maxsize=8)
def pair_table(n_classes: int) -> tuple[Ints, Floats]:
    """Return `pair_indices` of every class with every other. The diagonal has a sign of 0."""
    classes = np.arange(n_classes)
    pairs, signs = pair_indices(classes[:, None], classes, n_classes)
    pairs[classes, classes] = signs[classes, classes] = 0
    return pairs, signs


def as_square(scores: Floats, n_classes: int) -> Floats:
    """Return S with S[row, i, j] the score of class i against class j."""
    first, second = pairs_of(n_classes)
    square = np.zeros((len(scores), n_classes, n_classes))
    square[:, first, second] = scores
    square[:, second, first] = -scores
    return square


@lru_cache(maxsize=8)
def _incidence(n_classes: int) -> Matrix:
    """Return the classes-by-pairs matrix that has 1 for a pair's first class, −1 for its second."""
    classes = np.column_stack(pairs_of(n_classes)).ravel()
    starts = np.arange(0, len(classes) + 1, 2)
    return sparse.csc_array((np.resize([1.0, -1.0], len(classes)), classes, starts))


def votes_with_tiebreak(scores: Floats, n_classes: int) -> Floats:
    """Return each class's votes, plus its summed score squeezed into (−⅓, ⅓) to break ties.

    A score of exactly zero goes to the first class of the pair.
    """
    signs, by_pair = _incidence(n_classes), scores.T
    # If every pair went to its second class, class c would have c votes.
    votes = (signs @ (by_pair >= 0)).T + np.arange(n_classes)
    return with_tiebreak(votes, (signs @ by_pair).T)


def with_tiebreak(votes: Floats, total: Floats) -> Floats:
    return np.asarray(votes + total / (3 * (np.abs(total) + 1)))


def winners_of(scores: Floats, n_classes: int) -> Ints:
    if n_classes == 2:
        return (scores[:, 0] < 0).astype(np.int64)
    return np.asarray(votes_with_tiebreak(scores, n_classes).argmax(axis=1))


def min_pairwise_scores(scores: Floats, n_classes: int) -> Floats:
    """Score a class by its closest pair. Votes are too coarse to say how sure a prediction is."""
    if n_classes == 2:
        return np.column_stack([scores[:, 0], np.zeros(len(scores))])
    least = (as_square(scores, n_classes) + np.diag(np.full(n_classes, np.inf))).min(axis=2)
    return with_winner_first(least, winners_of(scores, n_classes))


def with_winner_first(scores: Floats, winners: Ints) -> Floats:
    """Raise the score of each row's winner just above the others, in place."""
    scores[np.arange(len(scores)), winners] = scores.max(axis=1) - RUNNER_UP_SCORE
    return scores


def couple(logits: Floats, n_classes: int) -> Floats:
    """Return the p that minimises Σ (r_ji p_i − r_ij p_j)², with r the pairs' probabilities.

    This is pairwise coupling by the second method of Wu, Lin and Weng (2004), solved directly.
    """
    k = n_classes
    if k == 2:
        return np.asarray(scipy.special.expit(np.hstack([logits, -logits])))
    r = np.clip(scipy.special.expit(as_square(logits, k)), MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    diagonal = np.arange(k)
    r[:, diagonal, diagonal] = 0
    Q = -r * r.transpose(0, 2, 1)
    Q[:, diagonal, diagonal] = (r * r).sum(axis=1)
    # On Σ p = 1, adding 11ᵀ changes nothing, and it makes Q definite.
    p = np.maximum(np.linalg.solve(Q + 1, np.ones((len(r), k, 1)))[..., 0], 1e-300)
    return np.asarray(p / p.sum(axis=1, keepdims=True))


def coupled_probabilities(scores: Floats, slopes: Floats, offsets: Floats, k: int) -> Floats:
    """Couple the pairs' sigmoids. Classes that had no training rows get 0."""
    present = classes_present(slopes, offsets, k)
    p = np.zeros((len(scores), k))
    p[:, :present] = couple((slopes * scores + offsets)[:, pairs_of(k)[1] < present], present)
    return p


def classes_present(slopes: Floats, offsets: Floats, k: int) -> int:
    """Count the classes that had training rows. They come first."""
    return k - int(np.count_nonzero((slopes[: k - 1] == 0) & (offsets[: k - 1] == CERTAIN_LOGIT)))


def project_to_winner(p: Floats, winner: Ints) -> Floats:
    """Return the distributions nearest to `p` in which `winner` is the most probable class.

    The winner and the classes that outrank it share their mass equally.
    """
    rows = np.arange(len(p))
    others = p.copy()
    others[rows, winner] = -1
    own = p[rows, winner][:, None]
    pooled = (own + np.cumsum(-np.sort(-others)[:, :-1], axis=1)) / np.arange(2, p.shape[1] + 1)
    level = np.maximum(own, pooled.max(axis=1, keepdims=True))
    # The winner keeps a lead that survives a logarithm, or a sum's rounding.
    p = np.minimum(p, level * (1 - 1e-9))
    p[rows, winner] = level[:, 0]
    return np.asarray(p / p.sum(axis=1, keepdims=True))
