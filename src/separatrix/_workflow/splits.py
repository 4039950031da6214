"""Shuffled, stratified splits that never part a group of rows.

scikit-learn's StratifiedGroupKFold loops over the groups in Python, and refuses small classes.
"""

from typing import NamedTuple

import numpy as np

from separatrix._types import Array, Ints
from separatrix._workflow.examples import Examples


class Split(NamedTuple):
    train: Ints
    test: Ints


def _places(examples: Examples, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """Line the groups up class by class, at random within each.

    Returns for each row its group's place in the line, its place within the class, and the
    number of groups in that class.
    """
    _, first, group = np.unique(examples.groups, return_index=True, return_inverse=True)
    # Drawn by first row and not by class, so that the classes' names change nothing.
    _, class_start, label = np.unique(examples.codes[first], return_index=True, return_inverse=True)
    label = np.argsort(np.argsort(class_start))[label]
    place = np.argsort(np.lexsort((rng.random(len(first)), label)))
    sizes = np.bincount(label)
    within = place - (np.cumsum(sizes) - sizes)[label]
    return place[group], within[group], sizes[label][group]


def _usable(examples: Examples, held_out: list[Array]) -> list[Split]:
    splits = [Split(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]
    return [s for s in splits if len(s.test) and len(np.unique(examples.codes[s.train])) > 1]


def folds(examples: Examples, count: int, rng: np.random.Generator) -> list[Split]:
    """Return up to `count` folds. A class of one group is always trained on, and never tested."""
    place, _, size = _places(examples, rng)
    return _usable(examples, [(place % count == k) & (size > 1) for k in range(count)])


def holdout(examples: Examples, share: float, rng: np.random.Generator) -> list[Split]:
    """Return one split that tests on `share` of each class, or none if nothing can be spared."""
    _, within, size = _places(examples, rng)
    return _usable(examples, [within < np.minimum(np.round(share * size), size - 1)])


def sample(examples: Examples, rows: int, rng: np.random.Generator) -> Examples:
    """Return about that many rows, with at least a few groups of every class."""
    if len(examples) <= rows:
        return examples
    _, within, size = _places(examples, rng)
    return examples.take(np.flatnonzero(within < np.maximum(size * rows / len(examples), 5)))
