"""The harness's measures of a network and an RBM, by hand and by enumeration."""

from itertools import product

import numpy as np
import pytest

from benchmarks.datasets import Dataset
from benchmarks.quality.network import accuracy
from benchmarks.quality.rbm import pseudo_likelihood


def test_a_network_s_accuracy_by_hand() -> None:
    # The units add up to |x|, and the second class wins where that is over 1.
    layers = [(np.array([[1, -1]]), np.zeros(2)), (np.array([[0, 1], [0, 1]]), np.array([1, 0]))]
    X, y = np.array([[-2], [0.5], [2], [3]]), np.array([1, 0, 1, 0])
    assert accuracy(layers, Dataset(X[:0], y[:0], X, y)) == 0.75


def test_the_pseudo_likelihood_is_that_of_the_enumerated_machine() -> None:
    rng = np.random.default_rng(0)
    W, hidden, visible = rng.normal(size=(2, 3)), rng.normal(size=2), rng.normal(size=3)
    states, x = np.array(list(product((0, 1), repeat=2))), np.array([1, 0, 1])

    def mass(x: np.ndarray) -> float:
        return np.exp(states @ (W @ x + hidden) + visible @ x).sum()

    exact = sum(np.log(mass(x) / (mass(x) + mass(x ^ flip))) for flip in np.eye(3, dtype=int))
    estimate = pseudo_likelihood(W, hidden, visible, np.tile(x, (5000, 1)))
    assert estimate == pytest.approx(exact, rel=0.02)
