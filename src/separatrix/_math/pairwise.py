"""From the scores of pairs of classes to votes and probabilities.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …, and a positive score favours the first.
"""

from functools import lru_cache

import numpy as np
from scipy.special import expit

from separatrix._types import Floats, Ints

# No pair is taken as certain: that would make the coupling singular.
_SUREST = 1e-7


@lru_cache(maxsize=8)
def pairs_of(n_classes: int) -> tuple[Ints, Ints]:
    first, second = np.triu_indices(n_classes, 1)
    return first, second


def pairs_after(order: Ints) -> tuple[Ints, Floats]:
    """For classes renumbered so that new k is old order[k]: each pair's old place and sign."""
    k = len(order)
    first, second = (order[side] for side in pairs_of(k))
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * k - low - 1) // 2 + high - low - 1, np.where(first < second, 1.0, -1.0)


def as_square(scores: Floats, n_classes: int) -> Floats:
    """Return S with S[row, i, j] the score of class i against class j."""
    first, second = pairs_of(n_classes)
    square = np.zeros((len(scores), n_classes, n_classes))
    square[:, first, second] = scores
    square[:, second, first] = -scores
    return square


def tally(scores: Floats, n_classes: int) -> Floats:
    """Return each class's votes, plus its summed score squeezed into (−⅓, ⅓) to break ties.

    A score of exactly zero goes to the first class of the pair.
    """
    square = as_square(scores, n_classes)
    ties_won = np.triu(np.ones((n_classes, n_classes), bool), 1)
    votes = np.count_nonzero((square > 0) | ((square == 0) & ties_won), axis=2)
    total = square.sum(axis=2)
    return np.asarray(votes + total / (3 * (np.abs(total) + 1)))


def couple(logits: Floats, n_classes: int) -> Floats:
    """Return the p that minimises Σ (r_ji p_i − r_ij p_j)², with r the pairs' probabilities.

    This is the second method of Wu, Lin and Weng, solved directly.
    """
    k = n_classes
    if k == 2:
        return np.asarray(expit(np.hstack([logits, -logits])))
    r = np.clip(expit(as_square(logits, k)), _SUREST, 1 - _SUREST)
    diagonal = np.arange(k)
    r[:, diagonal, diagonal] = 0
    Q = -r * r.transpose(0, 2, 1)
    Q[:, diagonal, diagonal] = (r * r).sum(axis=1)
    # On Σ p = 1, adding 11ᵀ changes nothing, and it makes Q definite.
    p = np.maximum(np.linalg.solve(Q + 1, np.ones((len(r), k, 1)))[..., 0], 1e-300)
    return np.asarray(p / p.sum(axis=1, keepdims=True))


def agreeing_with(p: Floats, winner: Ints) -> Floats:
    """Return the distributions nearest to `p` in which `winner` is the most probable class.

    The winner and the classes that outrank it share their mass equally.
    """
    rows = np.arange(len(p))
    rivals = p.copy()
    rivals[rows, winner] = -1
    own = p[rows, winner][:, None]
    pooled = (own + np.cumsum(-np.sort(-rivals)[:, :-1], axis=1)) / np.arange(2, p.shape[1] + 1)
    level = np.maximum(own, pooled.max(axis=1, keepdims=True))
    # The winner keeps a lead that survives a logarithm, or a sum's rounding.
    p = np.minimum(p, level * (1 - 1e-9))
    p[rows, winner] = level[:, 0]
    return np.asarray(p / p.sum(axis=1, keepdims=True))
