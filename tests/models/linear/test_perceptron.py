"""The perceptron against its rule written out, a general LP solver, and its invariances."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
import sklearn.linear_model
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning

from separatrix import DataError, Perceptron, verify
from tests.helpers import blobs, column, sparse_blobs

solvers = pytest.mark.parametrize("solver", ["incremental", "lp"])


def fitted(X, y, sample_weight=None, **params):
    return Perceptron(**{"max_iter": 60, **params}).fit(X, y, sample_weight=sample_weight)


def least_loss(X, y, weights, fit_intercept):
    a, b = cp.Variable(X.shape[1]), cp.Variable()
    margins = cp.multiply(2.0 * y - 1, X @ a + b * fit_intercept)
    return cp.Problem(cp.Minimize(weights @ cp.pos(1 - margins))).solve(cp.CLARABEL)


@solvers
def test_an_early_plateau_is_crossed(solver):
    X, y = column(1, 2, 3, 4), [0, 0, 0, 1]
    model = Perceptron(solver=solver).fit(X, y)
    assert model.predict(X).tolist() == y
    assert (model.certificate_.status, model.certificate_.objective) == ("optimal", 0)
    assert (model.decision_function(X) * [-1, -1, -1, 1]).min() >= 1


def test_the_steps_are_hebbs_rule_and_the_best_weights_are_kept():
    (X, y), s = blobs(40, 2, 5), np.linspace(0.5, 2, 40)
    mean = np.average(X, axis=0, weights=s)
    Z = (X - mean) / np.sqrt(np.average((X - mean) ** 2, axis=0, weights=s))
    A, w, seen = np.column_stack([Z, np.ones(40)]) * (2 * y - 1)[:, None], np.zeros(6), []
    for _ in range(19):
        for row, weight in zip(A, s, strict=True):
            w = w + 0.3 * weight * row * (row @ w < 1)
        seen.append((s @ np.maximum(1 - A @ w, 0), A @ w))
    loss, margins = min(seen, key=lambda pair: pair[0])
    assert 0 < loss < seen[-1][0]
    model = fitted(X, y, s, shuffle=False, eta0=0.3, max_iter=19)
    assert model.decision_function(X) * (2 * y - 1) == pytest.approx(margins)
    assert (model.certificate_.status, model.certificate_.gap) == ("trained", None)
    assert model.certificate_.objective == pytest.approx(loss)
    assert (model.n_iter_, model.t_, model._history.shape) == (19, 761, (19, 2))


def test_zero_loss_means_separable():
    X, y = load_iris(return_X_y=True)
    for solver in ("incremental", "lp"):
        losses = [fitted(X, y == k, solver=solver).certificate_.objective for k in range(3)]
        assert [loss == 0 for loss in losses] == [True, False, False]
    assert fitted(*load_breast_cancer(return_X_y=True), solver="lp").certificate_.objective == 0


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_the_gap_is_never_below_the_true_one(seed, fit_intercept):
    X, y = blobs(80, 2, 4, seed=seed)
    s = np.random.default_rng(seed).uniform(0.1, 3, 80)
    optimum = least_loss(X, y, s, fit_intercept)
    model = fitted(X, y, s, solver="lp", fit_intercept=fit_intercept)
    assert model.certificate_.status == "optimal"
    assert model.certificate_.objective == pytest.approx(optimum, rel=1e-7)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        early = fitted(X, y, s, solver="lp", fit_intercept=fit_intercept, max_time=1e-9)
    model.coef_ *= 1.05
    for found in (early.certificate_, verify(early, X, y, s), verify(model, X, y, s)):
        assert found.status == "stopped"
        assert found.gap >= 1 - optimum / found.objective - 1e-7


@pytest.mark.parametrize("far", [1e6, 1e10, 1e37, -1e10, -1e37])
@pytest.mark.parametrize("noise", [0, 1])
def test_a_far_cell_does_not_hide_the_other_rows(far, noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    y = X[:, 0] + 0.3 * X[:, 1] + noise * rng.normal(size=60) > 0
    X[0, 0], y[0] = far, True
    # On its own side the row costs nothing. On the other, it takes its column out of use.
    rest = X[1:] if far > 0 else X[1:, 1:]
    optimum = least_loss(rest, y[1:], np.ones(59), True)
    model = fitted(X, y, solver="lp")
    assert model.certificate_.status == verify(model, X, y).status == "optimal"
    assert model.certificate_.objective == pytest.approx(optimum, abs=1e-5)


@pytest.mark.parametrize("seed", [2, 5, 8])
def test_tiny_cells_do_not_cost_the_proof(seed):
    X = np.exp(-30 * np.abs(np.random.default_rng(seed).normal(size=(80, 25))))
    y = np.arange(80) % 2
    model = fitted(X, y, solver="lp")
    assert model.certificate_.status == verify(model, X, y).status == "optimal"
    assert model.certificate_.objective == pytest.approx(least_loss(X, y, np.ones(80), True), 1e-5)


@pytest.mark.parametrize("columns", [3, 40])
def test_weights_equal_repeated_rows(columns):
    X, y = blobs(45, 3, columns)
    counts = np.random.default_rng(0).integers(0, 4, 45)
    weighted = fitted(X, y, counts, solver="lp")
    repeated = fitted(X.repeat(counts, axis=0)[::-1], y.repeat(counts)[::-1], solver="lp")
    assert weighted.coef_ == pytest.approx(repeated.coef_)
    assert weighted.certificate_.objective == pytest.approx(repeated.certificate_.objective)
    assert verify(weighted, X, y, counts).status == "optimal"


@solvers
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_sparse_equals_dense(solver, fit_intercept):
    X, y = sparse_blobs()
    X[:, 0] += 50
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    first, second = (fitted(A, y, solver=solver, fit_intercept=fit_intercept) for A in (X, wide))
    assert second.decision_function(wide) == pytest.approx(first.decision_function(X), abs=1e-7)


@solvers
@pytest.mark.parametrize("distance", [1.5, 12])
@pytest.mark.parametrize(
    ("unit", "offset"), [(1e-8, 0), (1e8, 0), ([1e-150, 1e-8, 1e8, 1e150], 0), (1, 1e9)]
)
def test_units_and_offsets_change_no_prediction(solver, distance, unit, offset):
    X, y = blobs(120, distance=distance)
    X = np.round(5 * X)
    moved = X * unit + offset
    plain, model = (fitted(A[:80], y[:80], solver=solver) for A in (X, moved))
    assert model.decision_function(moved) == pytest.approx(plain.decision_function(X), abs=1e-3)
    assert model.certificate_.status == plain.certificate_.status
    assert verify(model, moved[:80], y[:80]).status == plain.certificate_.status


@solvers
def test_a_class_of_zero_weight_is_never_predicted(solver):
    X, y, s = column(0, 1, 5, 6, 10, 11), [0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 1]
    model = fitted(X, y, s, solver=solver)
    assert model.predict(X).tolist() == [1, 1, 1, 1, 2, 2]
    assert verify(model, X, y, s).status == "optimal"


@solvers
def test_degenerate_rows(solver):
    same = fitted(np.ones((4, 2)), [0, 1, 1, 1], solver=solver)
    assert same.predict([[1, 1]]).tolist() == [1]
    assert same.certificate_.objective == pytest.approx(2)
    X, y = np.eye(40), np.arange(40)
    assert np.array_equal(fitted(X, y, solver=solver).predict(X), y)


def test_threads_change_nothing():
    X, y = blobs(3000, 4, 20)
    assert np.array_equal(*(fitted(X, y, max_iter=3, n_jobs=jobs).coef_ for jobs in (1, 2)))


def test_partial_fit_learns_from_single_rows_in_any_units():
    X, y = blobs(60, 3, distance=12)
    X, model = X * [1e-6, 1, 1e6, 1] + [0, 1e6, 0, 0], Perceptron()
    for k in list(range(60)) * 3:
        model.partial_fit(X[[k]], y[[k]], classes=[0, 1, 2])
    assert model.score(X, y) == 1
    assert model._moments == pytest.approx(np.array([X.mean(axis=0), X.std(axis=0)]), 1e-9, 0)
    assert (model.certificate_.status, model.n_iter_, model.t_) == ("trained", 1, 181)


def test_warm_start_initial_weights_and_partial_fit_continue_alike():
    X, y = blobs()
    model = fitted(X, y, max_iter=1, shuffle=False, warm_start=True)
    given = Perceptron(max_iter=1, shuffle=False).fit(X, y, model.coef_, model.intercept_)
    twice = Perceptron(shuffle=False).partial_fit(X, y, [0, 1, 2]).partial_fit(X, y)
    assert model.coef_ != pytest.approx(given.coef_)
    assert model.fit(X, y).coef_ == pytest.approx(given.coef_)
    assert twice.coef_ == pytest.approx(given.coef_)
    with pytest.raises(DataError, match="warm_start"):
        model.fit(X[:, :2], y)


def test_stopping_rules():
    X, y = blobs(200, 2)
    assert 6 <= fitted(X, y, tol=1e-3).n_iter_ < 60
    assert 6 <= fitted(X, y, early_stopping=True).n_iter_ < 60
    for params in ({"tol": 1e-3, "max_iter": 2}, {"max_time": 1e-9}):
        with pytest.warns(ConvergenceWarning, match=f"reached {list(params)[-1]}"):
            assert fitted(X, y, **params).certificate_.status == "stopped"


def test_it_has_scikit_learns_arguments_and_attributes():
    X, y = blobs()
    with warnings.catch_warnings(action="ignore"):
        theirs = sklearn.linear_model.Perceptron().fit(X, y)
    assert Perceptron().get_params().items() >= {**theirs.get_params(), "tol": None}.items()
    ours = fitted(X, y)
    for name in (name for name in vars(theirs) if name.endswith("_") and name[0] != "_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
    scores = ours.decision_function(X)
    assert sparse.issparse(ours.sparsify().coef_)
    assert ours.decision_function(X) == pytest.approx(scores)
    assert isinstance(ours.densify().coef_, np.ndarray)


def test_what_cannot_be_done_is_refused_by_name():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"'penalty'.*LinearSVC"):
        fitted(X, y, penalty="l2")
    with pytest.raises(ValueError, match="early_stopping"):
        fitted(X, y, early_stopping=True, solver="lp")
    with pytest.raises(ValueError, match="balanced"):
        Perceptron(class_weight="balanced").partial_fit(X, y, [0, 1, 2])
    with pytest.raises(DataError, match="classes must be passed"):
        Perceptron().partial_fit(X, y)
    with pytest.raises(DataError, match=r"y holds \[2\]"):
        Perceptron().partial_fit(X, y, [0, 1])
    with pytest.raises(DataError, match="NaN"):
        Perceptron().partial_fit(X, y, [0, 1, 2, np.nan])
    with pytest.raises(DataError, match="overflows"):
        fitted(X, y, np.full(90, 1e300))
    assert not hasattr(Perceptron(solver="lp"), "partial_fit")


@solvers
def test_verify_fails_an_altered_model(solver):
    X, y = blobs(60, 2, distance=12)
    model = fitted(X, y, solver=solver)
    assert verify(model, X, y).status == "optimal"
    assert verify(model, X, 1 - y).status == "stopped"
    model.coef_ /= 1000
    assert verify(model, X, y).status == "stopped"


def test_verify_trusts_no_infeasible_multipliers():
    X, y = blobs(60, 2)
    model = fitted(X, y, solver="lp")
    with pytest.raises(DataError, match="60 training rows"):
        verify(model, X[:50], y[:50])
    # With zero weights the loss is 60, which these multipliers would seem to prove optimal.
    model.coef_[:], model.intercept_[:], model._multipliers = (
        0,
        0,
        sparse.csr_array(np.ones((1, 60))),
    )
    assert verify(model, X, y).status == "stopped"
