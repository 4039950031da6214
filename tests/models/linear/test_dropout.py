"""Dropout regression against the mean over every mask, written out."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from separatrix import DataError, DropoutRegressor, verify

KEEP = np.array([0.2, 0.5, 0.9, 1.0])
solvers = pytest.mark.parametrize("solver", ["exact", "incremental"])
intercepts = pytest.mark.parametrize("fit_intercept", [False, True])


def problem(seed=0, n=30):
    rng = np.random.default_rng(seed)
    X = np.round(5 * rng.normal(size=(n, 4)) + [3, 0, 1, 0]) * (rng.random((n, 4)) < 0.45)
    return X, X @ [1, -2, 0.5, 1] + rng.normal(size=n) + 3, rng.integers(0, 4, n)


def over_all_masks(X, y, s, fit_intercept):
    """Return the least mean loss over the 16 masks, and the weights that predict."""
    X, y = (A - np.average(A, axis=0, weights=s) * fit_intercept for A in (X, y))
    a = cp.Variable(4)
    loss = sum(
        np.where(mask, KEEP, 1 - KEEP).prod() * (s @ cp.square(y - (X * mask) @ a)) / 2
        for mask in product([0, 1], repeat=4)
    )
    return cp.Problem(cp.Minimize(loss)).solve(cp.CLARABEL), KEEP * a.value


@intercepts
@pytest.mark.parametrize("seed", range(3))
def test_both_solvers_minimise_the_mean_over_masks_and_bound_their_gaps(seed, fit_intercept):
    X, y, s = problem(seed)
    optimum, coef = over_all_masks(X, y, s, fit_intercept)
    model = DropoutRegressor(keep=KEEP, fit_intercept=fit_intercept).fit(X, y, s)
    assert model.coef_ == pytest.approx(coef, abs=1e-6)
    assert model.certificate_.objective == pytest.approx(optimum, rel=1e-7)
    assert model.intercept_ == pytest.approx(np.average(y - X @ coef, weights=s) * fit_intercept)

    finished = model.set_params(solver="incremental", tol=1e-5).fit(X, y, s).certificate_
    assert finished.status == verify(model, X, y, s).status == "optimal"
    assert model.coef_ == pytest.approx(coef, abs=0.01)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        early = model.set_params(max_iter=1, tol=1e-12).fit(X, y, s).certificate_
    for found in (finished, early):
        assert found.gap >= 1 - optimum / found.objective - 1e-7


def test_keeping_everything_is_least_squares():
    X, y, _ = problem()
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(30)]), y)[0]
    assert DropoutRegressor(keep=1).fit(X, y).coef_ == pytest.approx(expected[:4])


def test_weights_equal_repeated_rows():
    X, y, s = problem()
    repeated = DropoutRegressor().fit(X.repeat(s, axis=0), y.repeat(s))
    assert DropoutRegressor().fit(X, y, s).predict(X) == pytest.approx(repeated.predict(X))


@solvers
@intercepts
def test_sparse_equals_dense(solver, fit_intercept):
    X, y, s = problem()
    model = DropoutRegressor(solver=solver, fit_intercept=fit_intercept)
    assert model.fit(X, y, s).coef_ == pytest.approx(model.fit(sparse.csr_array(X), y, s).coef_)


@solvers
@pytest.mark.parametrize(("unit", "offset"), [([1e-150, 1e-8, 1e8, 1e150], 0), (1, 1e9)])
def test_units_and_offsets_change_no_prediction(solver, unit, offset):
    X, y, _ = problem()
    model, moved = DropoutRegressor(solver=solver), X * unit + offset
    expected = model.fit(X, y).predict(X)
    assert model.fit(moved, y).predict(moved) == pytest.approx(expected, abs=1e-5)
    assert verify(model, moved, y).status == "optimal"


@solvers
@pytest.mark.parametrize(
    ("X", "y", "expected"),
    [
        (np.ones((3, 2)), [1, 2, 3], [2, 2, 2]),
        ([[1, 2]], [7], [7]),
        ([[1], [2]], [5, 5], [5, 5]),
        ([[-1, -1, 4], [1, 1, 4]], [-3, 3], [-2, 2]),
    ],
)
def test_degenerate_rows(solver, X, y, expected):
    model = DropoutRegressor(solver=solver).fit(X, y)
    assert model.predict(X) == pytest.approx(expected, rel=0.01)
    assert model.certificate_.status == "optimal"


def test_verify_fails_an_altered_model():
    X, y, _ = problem()
    model = DropoutRegressor().fit(X, y)
    assert verify(model.set_params(keep=0.6), X, y).status == "stopped"
    model.fit(X, y).intercept_ += 0.1
    assert verify(model, X, y).status == "stopped"


@pytest.mark.parametrize("keep", [0, 1.5, "half", [0.5, 0, 1, 1], [[0.5] * 4], np.nan, None])
def test_a_bad_keep_is_refused(keep):
    with pytest.raises(ValueError, match="'keep' parameter"):
        DropoutRegressor(keep=keep).fit(*problem())


def test_data_that_does_not_suit_is_refused():
    X, y, _ = problem()
    with pytest.raises(DataError, match="2 values and X has 4 columns"):
        DropoutRegressor(keep=[0.5, 0.5]).fit(X, y)
    for unit in (1e-200, 1e200):
        with pytest.raises(DataError, match="column 1"):
            DropoutRegressor().fit(X * [1, unit, 1, 1], y)
    with pytest.raises(DataError, match="Scale y up"):
        DropoutRegressor(solver="incremental").fit(X, y * 1e-170)
