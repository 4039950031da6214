"""Each method for the linear SVM on its own, where no other can make up for it."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from separatrix import LinearSVC, verify
from separatrix._models.linear.newton.design import rows_of
from separatrix._models.linear.svm import solver as svm
from separatrix._models.linear.svm.finite_newton import Costs, FiniteNewton
from separatrix._models.linear.svm.small_cholesky import solve_in_place
from tests.helpers import blobs, sparse_blobs
from tests.models.linear.helpers import objective, optimum


@numba.njit
def solve(A):
    solve_in_place(A)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 38])
def test_the_compiled_solve_against_lapack(size):
    rng = np.random.default_rng(size)
    B, b = rng.normal(size=(2 * size, size)), rng.normal(size=size)
    A = np.vstack([np.tril(B.T @ B), b])
    solve(A)
    assert_allclose(A[-1], np.linalg.solve(B.T @ B, b), rtol=1e-10)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(("C", "intercept"), [(0.01, True), (1, False), (1000, True)])
def test_finite_newton_finds_the_optimum_however_its_work_is_sliced(loss, C, intercept, layout):
    X, y = sparse_blobs(300, 2, 12)
    w = np.random.default_rng(0).uniform(0.2, 3, 300)
    Z = rows_of(layout(np.column_stack([X, np.ones((300, int(intercept)))])))
    l2 = np.append(np.full(12, 1 / C), np.zeros(int(intercept)))
    model = LinearSVC(loss=loss, C=C, fit_intercept=intercept)
    best = optimum(model, X, y, w)
    for costs in (Costs.of(Z), Costs(scores=1e9, gram=1e9, factor=0.0)):
        solver = FiniteNewton(Z, y, w, l2, intercept, loss != "hinge")
        for _ in range(300):
            history = solver.run(100, 1e-8, costs)
            if solver.gap <= 1e-8:
                break
        assert solver.gap <= 1e-8
        model.coef_, model.intercept_ = solver.theta[None, :12], solver.theta[12:].sum()
        assert [objective(model, X, y, w), C * history[-1]] == pytest.approx([best, best], rel=1e-7)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("method", ["sums", "descent"])
def test_the_other_methods_reach_the_optimum_too(method, loss, monkeypatch):
    monkeypatch.setattr(svm, "_finite_newton_costs", lambda *_: None)
    monkeypatch.setattr(svm, "is_affordable", lambda _: False)
    if method == "sums":
        monkeypatch.setattr("separatrix._models.linear.newton.row_sums._CHUNK_NUMBERS", 2**12)
    else:
        monkeypatch.setattr(svm, "_suits_descent", lambda *_: True)
        monkeypatch.delattr(svm.Problem, "minimise")
    X, y = blobs(600, 2, 25, distance=3)
    model, s = LinearSVC(loss=loss, C=0.03).fit(X, y), np.ones(600)
    assert verify(model, X, y).status == "optimal"
    assert objective(model, X, y, s) == pytest.approx(optimum(model, X, y, s), rel=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_start_from_a_sample_or_from_descent_changes_no_answer(loss, monkeypatch):
    X, y = blobs(21_000, 2, 3)
    models = [LinearSVC(loss=loss, tol=1e-9).fit(X, y)]
    monkeypatch.setattr(svm, "_TALL", np.inf)
    models.append(LinearSVC(loss=loss, tol=1e-9).fit(X, y))
    monkeypatch.setattr(svm, "_suits_descent", lambda *_: True)
    models.append(LinearSVC(loss=loss, tol=1e-9).fit(X, y))
    for model in models:
        assert verify(model, X, y).status == "optimal"
        assert_allclose(model.coef_, models[1].coef_, atol=1e-3)
