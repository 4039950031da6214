"""`KernelRidge` against scikit-learn, a general solver and the leave-one-out identity."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import kernel_ridge
from sklearn.exceptions import ConvergenceWarning

from separatrix import DataError, KernelRidge, ModelFileError, save, verify
from separatrix._runtime import memory
from tests.helpers import gram, waves

X, Y = waves(70)
WEIGHTS = np.arange(70) % 4 / 2


def bump(a, b, width):
    return np.exp(-((a - b) ** 2).sum() / width)


@pytest.mark.filterwarnings("ignore:Singular matrix in solving dual problem")
@pytest.mark.parametrize(
    "params",
    [
        *({"kernel": name} for name in ("linear", "rbf", "laplacian", "polynomial", "cosine")),
        {"kernel": "chi2", "gamma": 0.5},
        {"kernel": "poly", "degree": 2.0, "gamma": 0.1, "coef0": 3},
        {"kernel": "poly", "degree": 1.5},
        {"kernel": "sigmoid", "alpha": 0.01},
        {"kernel": "rbf", "alpha": [0.1, 3]},
        {"kernel": "precomputed"},
        {"kernel": bump, "kernel_params": {"width": 4}},
    ],
)
def test_it_agrees_with_scikit_learn(params):
    rows, y = abs(X), np.column_stack([Y, Y**2])
    rows = gram(X, X, "rbf") if params["kernel"] == "precomputed" else rows
    ours = KernelRidge(**params).fit(rows, y, WEIGHTS)
    theirs = kernel_ridge.KernelRidge(**params).fit(rows, y, WEIGHTS)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, rtol=1e-6, atol=1e-8, strict=True)
    assert_allclose(ours.predict(rows[:9]), theirs.predict(rows[:9]), atol=1e-7, strict=True)
    is_indefinite = params["kernel"] == "sigmoid" or params.get("degree") == 1.5
    status = "stationary" if is_indefinite else "optimal"
    assert ours.certificate_.status == verify(ours, rows, y, WEIGHTS).status == status


def test_the_gap_bounds_the_distance_to_the_optimum():
    K, c = gram(X, X, "rbf", 0.5), cp.Variable(len(Y))
    objective = WEIGHTS @ cp.square(Y - K @ c) + 0.3 * cp.quad_form(c, cp.psd_wrap(K))
    best = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    model = KernelRidge(0.3, kernel="rbf", gamma=0.5).fit(X, Y, WEIGHTS)
    assert_allclose(model.certificate_.objective, best, rtol=1e-7)
    model.dual_coef_[1] += 0.05
    certificate = verify(model, X, Y, WEIGHTS)
    assert certificate.status == "stopped"
    assert 1e-6 < 1 - best / certificate.objective <= certificate.gap


def test_leaving_a_row_out_follows_from_its_coefficient():
    model, inverse = (
        KernelRidge(kernel="rbf", gamma=1),
        np.linalg.inv(gram(X, X, "rbf") + np.eye(70)),
    )
    residuals = model.fit(X, Y).dual_coef_ / inverse.diagonal()
    for k in range(3):
        assert_allclose(Y[k] - model.fit(X, Y, np.arange(70) != k).predict(X)[k], residuals[k])


def test_many_sparse_rows_give_the_solution_of_the_linear_system():
    X, y = waves(1100, 12)
    X *= abs(X) > 1.2
    model = KernelRidge(kernel="rbf", gamma=0.2).fit(sparse.csr_array(X), y)
    assert_allclose((gram(X, X, "rbf", 0.2) + np.eye(1100)) @ model.dual_coef_, y, atol=1e-10)


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e150), (0, 1e-170)])
def test_the_certificate_holds_in_any_units_of_y(offset, unit):
    y = offset + unit * Y
    model = KernelRidge(kernel="rbf").fit(X, y)
    assert model.certificate_.status == "optimal"
    model.dual_coef_ *= 1.01
    assert verify(model, X, y).status == "stopped"


def test_other_rows_fail_verify():
    model = KernelRidge(kernel="rbf").fit(X, Y)
    model.X_fit_[0, 0] += 1e-6
    assert verify(model, X, Y).status == "stopped"
    with pytest.raises(DataError, match="70 training rows"):
        verify(model, X[1:], Y[1:])


def test_without_a_penalty_only_interpolation_is_certified():
    model = KernelRidge(0, kernel="laplacian").fit(X, Y)
    assert_allclose(model.predict(X), Y, atol=1e-9)
    assert model.certificate_.status == "optimal"
    with pytest.warns(ConvergenceWarning, match="raise alpha"):
        model = KernelRidge(0).fit(X, Y)
    assert_allclose(model.predict(X), X @ np.linalg.lstsq(X, Y)[0], atol=1e-9)


def test_what_cannot_be_done_is_refused(monkeypatch, tmp_path):
    with pytest.raises(ValueError, match="alpha has 2 values, and y has 1 targets"):
        KernelRidge([1, 2]).fit(X, Y)
    with pytest.raises(ModelFileError, match="cosine"):
        save(KernelRidge(kernel="cosine").fit(X, Y), tmp_path / "model.sepx")
    monkeypatch.setattr(memory, "free_memory", lambda: 2**30)
    with pytest.raises(DataError, match=r"20,000 rows needs about 3\.0 GB"):
        KernelRidge().fit(*waves(20_000))
