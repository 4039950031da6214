"""Votes and probabilities from pairs of classes."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from separatrix._models.kernel.svc.pairwise import (
    couple,
    project_to_winner,
    renumbered_pairs,
    votes_with_tiebreak,
)


def differences(strengths):
    pairs = combinations(range(strengths.shape[1]), 2)
    return np.column_stack([strengths[:, i] - strengths[:, j] for i, j in pairs])


def test_renumbering_the_classes():
    strengths, order = np.random.default_rng(0).normal(size=(3, 5)), np.array([3, 0, 4, 2, 1])
    indices, signs = renumbered_pairs(order)
    assert_array_equal(differences(strengths)[:, indices] * signs, differences(strengths[:, order]))


def test_votes_come_before_scores_and_scores_before_order():
    scores = np.array([[0.1, 0.1, 1e9], [1, -1, 2], [0, 0, 0]])
    assert_array_equal(votes_with_tiebreak(scores, 3).round(), [[2, 1, 0], [1, 1, 1], [2, 1, 0]])
    assert_array_equal(votes_with_tiebreak(scores, 3).argmax(axis=1), [0, 1, 0])


@pytest.mark.parametrize("k", [2, 3, 7])
def test_coupling_recovers_consistent_probabilities(k):
    p = np.random.default_rng(0).dirichlet(np.full(k, 2), 20)
    assert_allclose(couple(differences(np.log(p)), k), p, rtol=1e-9)


def test_coupling_minimises_the_loss_of_wu_lin_and_weng():
    logits, p = np.random.default_rng(0).normal(size=6), cp.Variable(4)
    r = 1 / (1 + np.exp(-logits))
    pairs = enumerate(combinations(range(4), 2))
    loss = sum(cp.square((1 - r[at]) * p[i] - r[at] * p[j]) for at, (i, j) in pairs)
    cp.Problem(cp.Minimize(loss), [cp.sum(p) == 1]).solve(cp.CLARABEL)
    assert_allclose(couple(logits[None], 4)[0], p.value, atol=1e-7)


def test_coupling_survives_certainty():
    assert_allclose(couple(np.array([[1e4, 1e4, -1e4]]), 3), [[1, 0, 0]], atol=1e-6)


@pytest.mark.parametrize("winner", range(5))
def test_agreement_is_the_nearest_distribution(winner):
    p, q = np.array([0.05, 0.4, 0.1, 0.3, 0.15]), cp.Variable(5)
    nearest = cp.Problem(cp.Minimize(cp.sum_squares(q - p)), [cp.sum(q) == 1, q <= q[winner]])
    nearest.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12)
    found = project_to_winner(p[None], np.array([winner]))[0]
    assert_allclose(found, q.value, atol=1e-7)
    assert found.argmax() == winner
