"""A sigmoid for each pair of classes, fitted on scores of rows that the SVM did not see."""

from collections.abc import Callable

import numpy as np

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.kernel.svc.decision import Machine
from separatrix._models.kernel.svc.pairwise import couple, pairs_of
from separatrix._models.kernel.svc.platt import fit_sigmoid

FOLDS = 5
# The logit of a class that had rows against one that had none. No fitted flat sigmoid reaches it.
_CERTAIN = 40.0


def fit_sigmoids(
    machine: Machine,
    refit: Callable[[list[Ints]], Machine | None],
    X: Matrix,
    classes: Ints,
    members: list[Ints],
    weights: Floats,
    rng: np.random.RandomState,
    threads: int,
) -> tuple[Floats, list[int]]:
    """Return each pair's slope and offset, and the classes that needed training scores.

    `refit` trains on the given rows of each class, or returns None if time ran out.
    """
    k = len(machine.counts)
    in_sample = [c for c, rows in enumerate(members) if len(rows) < FOLDS]
    fold = np.full(len(classes), -1)
    for rows in members:
        if len(rows) >= FOLDS:
            fold[rows] = rng.permutation(len(rows)) % FOLDS

    own = np.zeros((len(classes), k))
    for held_out in range(FOLDS if len(members) - len(in_sample) >= 2 else 0):
        part = refit([rows[fold[rows] != held_out] for rows in members])
        if part is None:
            in_sample = list(range(len(members)))
            break
        rows = np.flatnonzero(fold == held_out)
        own[rows] = part.own_scores(X[rows], classes[rows], threads)
    if in_sample:
        affected = np.isin(classes, in_sample)[:, None] | np.isin(np.arange(k), in_sample)
        own = np.where(affected, machine.own_scores(X, classes, threads), own)

    sigmoids = np.zeros((k * (k - 1) // 2, 2))
    for pair, (i, j) in enumerate(zip(*pairs_of(k), strict=True)):
        if j < len(members):
            rows = np.concatenate([members[i], members[j]])
            scores = np.concatenate([own[members[i], j], -own[members[j], i]])
            sigmoids[pair] = fit_sigmoid(scores, classes[rows] == i, weights[rows])
        elif i < len(members):
            sigmoids[pair, 1] = _CERTAIN
    return sigmoids, in_sample


def probabilities(scores: Floats, slopes: Floats, offsets: Floats, k: int) -> Floats:
    """Couple the pairs' sigmoids. Classes that had no rows get 0, and do not affect the others."""
    first_against_rest = slice(k - 1)
    absent = (slopes[first_against_rest] == 0) & (offsets[first_against_rest] == _CERTAIN)
    present = k - int(np.count_nonzero(absent))
    p = np.zeros((len(scores), k))
    p[:, :present] = couple((slopes * scores + offsets)[:, pairs_of(k)[1] < present], present)
    return p
