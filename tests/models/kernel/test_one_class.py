"""`OneClassSVM` against a general QP solver, scikit-learn and the properties of ν."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm

from separatrix import OneClassSVM, verify
from tests.helpers import blobs, gram


@pytest.mark.parametrize("n", [40, 300])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
def test_the_certificate_brackets_the_optimum(n, kernel):
    X, weights = blobs(n, 2, 3)[0] + 3, np.linspace(0.5, 2, n)
    beta, K = cp.Variable(n), gram(X, X, kernel, 0.1)
    box = [beta >= 0, beta <= weights, cp.sum(beta) == 0.3 * weights.sum()]
    best = -cp.Problem(cp.Minimize(cp.quad_form(beta, cp.psd_wrap(K)) / 2), box).solve(cp.CLARABEL)
    model = OneClassSVM(kernel=kernel, gamma=0.1, nu=0.3).fit(X, sample_weight=weights)
    for certificate in (model.certificate_, verify(model, X, sample_weight=weights)):
        assert certificate.status == "optimal"
        assert -1e-7 <= (certificate.objective - best) / -best <= certificate.gap + 1e-7


def test_attributes_and_methods_are_scikit_learns():
    X, new = blobs(80)[0], blobs(30, seed=1)[0]
    ours, theirs = (kind(nu=0.2, tol=1e-9).fit(X) for kind in (OneClassSVM, svm.OneClassSVM))
    for name in ("support_", "n_support_", "dual_coef_", "intercept_", "offset_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5, strict=True)
    for name in ("decision_function", "score_samples", "predict"):
        assert_allclose(getattr(ours, name)(new), getattr(theirs, name)(new), atol=1e-5)


@pytest.mark.parametrize("n", [1, 50, 1000])
@pytest.mark.parametrize("nu", [1e-4, 0.05, 0.5, 1.0])
def test_nu_bounds_the_outliers_and_the_support_vectors(n, nu):
    X = np.random.default_rng(0).normal(size=(n, 4))
    model = OneClassSVM(nu=nu).fit(X)
    assert np.count_nonzero(model.predict(X) == -1) <= nu * n <= len(model.support_)
    assert model.certificate_.status == verify(model, X).status == "optimal"


@pytest.mark.parametrize("n", [50, 600])
def test_rows_around_the_origin_have_a_linear_optimum_of_zero(n):
    X = np.random.default_rng(0).normal(size=(n, 3))
    model = OneClassSVM(kernel="linear").fit(X)
    assert abs(model.coef_).max() < 1e-8
    assert model.certificate_.status == verify(model, X).status == "optimal"


def test_a_weight_counts_as_copies():
    X, weights = blobs(60)[0], np.arange(60) % 3
    weighted = OneClassSVM().fit(X, sample_weight=weights)
    copied = OneClassSVM().fit(X.repeat(weights, axis=0))
    assert_allclose(weighted.decision_function(X), copied.decision_function(X), atol=1e-8)
    assert_array_equal(weighted.predict(X), copied.predict(X))


@pytest.mark.parametrize("change", ["multiplier", "sum", "intercept", "vector", "nu"])
def test_a_wrong_model_fails_verify(change):
    X = blobs(60)[0]
    model = OneClassSVM().fit(X)
    if change == "multiplier":
        beta = model.dual_coef_[0]
        beta[[beta.argmax(), beta.argmin()]] += [-0.2, 0.2]
    model.dual_coef_ *= 1 - 1e-6 * (change == "sum")
    model.intercept_ += 0.05 * (change == "intercept")
    model.support_vectors_[0] += 1e-6 * (change == "vector")
    model.nu += 0.01 * (change == "nu")
    assert verify(model, X).status == "stopped"
