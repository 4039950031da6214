"""`separate` against known answers, its own proofs, and a general QP solver."""

import dataclasses
import pickle

import cvxpy as cp
import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning

from separatrix import DataError, separate
from tests.helpers import blobs, column, sparse_blobs


def assert_proven(X, y):
    """Check whichever proof comes back, and return the answer."""
    found, signs = separate(X, y), np.where(y == np.max(y), 1.0, -1.0)
    if found.separable:
        assert found.witness is None
        assert 1 <= (signs * (X @ found.coef + found.intercept)).min() < 1 + 1e-4
        assert found.margin == pytest.approx(1 / np.linalg.norm(found.coef))
    else:
        u, Z = found.witness, X - X[0]
        assert (found.coef, found.intercept, found.margin) == (None, None, None)
        assert u.min() >= 0
        assert [u[signs > 0].sum(), u[signs < 0].sum()] == pytest.approx([1, 1])
        assert np.all(np.abs((u * signs) @ Z) <= 1e-8 * np.abs(Z).max(axis=0))
    return found


def widest_margin(X, y):
    a, b = cp.Variable(X.shape[1]), cp.Variable()
    problem = cp.Problem(cp.Minimize(cp.norm(a)), [cp.multiply(2.0 * y - 1, X @ a + b) >= 1])
    return 1 / problem.solve(cp.CLARABEL)


def test_the_witness_of_three_points():
    assert assert_proven(column(0, 1, 2), np.array([0, 1, 0])).witness == pytest.approx(
        [0.5, 1, 0.5]
    )


def test_breast_cancer_barely_separates():
    X, y = load_breast_cancer(return_X_y=True)
    assert assert_proven(X, y).margin == pytest.approx(widest_margin(X, y), rel=1e-4)


def test_only_setosa_separates_from_the_rest():
    X, y = load_iris(return_X_y=True)
    assert [assert_proven(X, y == k).separable for k in range(3)] == [True, False, False]


@pytest.mark.parametrize(("rows", "columns"), [(60, 3), (20, 50), (400, 8)])
def test_the_margin_is_the_widest(rows, columns):
    X = np.random.default_rng(rows).normal(size=(rows, columns))
    y = X[:, 0] + X[:, 1] > 0.2
    assert assert_proven(X, y).margin == pytest.approx(widest_margin(X, y), rel=1e-6)


@pytest.mark.parametrize("distance", [1, 12])
def test_units_and_offsets_change_no_answer(distance):
    X, y = blobs(60, 2, 3, distance=distance)
    X = np.round(10 * X)
    plain = assert_proven(X, y)
    assert plain.separable == (distance == 12)
    for unit, offset in [(1e-8, 0), (1e8, 0), (1e-150, 0), (1e150, 0), (1, 1e9)]:
        found = assert_proven(X * unit + offset, y)
        assert found.separable == plain.separable
        if found.separable:
            assert found.margin == pytest.approx(plain.margin * unit, rel=1e-5, abs=0)
    assert assert_proven(X * [1e-8, 1, 1e8], y).separable == plain.separable


def test_the_smallest_gap_and_overlap_that_can_be_seen():
    y = np.array([0, 0, 1, 1])
    assert separate(column(-1, 0, 2e-9, 1), y).margin == pytest.approx(1e-9, rel=1e-4, abs=0)
    assert not assert_proven(column(-1, 2e-9, 0, 1), y).separable


@pytest.mark.filterwarnings("ignore:The hyperplane separates")
@pytest.mark.parametrize("far", [1e9, 1e12, 1e37])
def test_a_far_cell_does_not_hide_the_other_rows(far):
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = X[:, 0] + 0.3 * X[:, 1] > 0
    X[np.argmax(y), 0] = far
    assert assert_proven(X, y).separable
    X, y = column(0, 1, 2, 3, 4, far), np.array([0, 1, 0, 1, 1, 1])
    u = assert_proven(X, y).witness
    assert (u * (2 * y - 1)) @ X[:, 0] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("seed", [2, 5, 8])
def test_tiny_cells_do_not_cost_the_witness(seed):
    X = np.exp(-30 * np.abs(np.random.default_rng(seed).normal(size=(80, 25))))
    assert not assert_proven(X, np.arange(80) % 2).separable


def test_sparse_equals_dense():
    X, y = sparse_blobs(30, 2, 60)
    assert separate(sparse.csc_matrix(X), y).coef == pytest.approx(separate(X, y).coef, abs=1e-6)


def test_degenerate_rows():
    assert assert_proven(np.ones((2, 3)), np.array([0, 1])).witness == pytest.approx([1, 1])
    assert assert_proven(np.array([[0.0, 5, 0], [2, 5, 2]]), np.arange(2)).margin == pytest.approx(
        np.sqrt(2)
    )


def test_the_answer_is_frozen_and_pickles():
    found = pickle.loads(pickle.dumps(separate([[0], [2]], ["b", "a"])))
    assert found.coef == pytest.approx([-1])
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.margin = 2


@pytest.mark.parametrize(
    ("X", "y", "words"),
    [
        (column(0, 1, 2), [0, 1, 2], "two classes, and y holds 3"),
        (column(-1e308, 1e308), [0, 1], "range of column 0"),
        (column(0, 1), [1, 1], "only one class"),
        (column(0, 1), [0, 1, 1], "2 rows and y has 3"),
        (pl.DataFrame({"age": [0.0, None]}), [0, 1], "NaN at row 1, column 'age'"),
    ],
)
def test_bad_input(X, y, words):
    with pytest.raises(DataError, match=words):
        separate(X, y)


def test_a_margin_that_cannot_be_proven_widest_is_flagged():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="similar scales"):
        assert assert_proven(X * np.logspace(-8, 8, 30), y).separable
