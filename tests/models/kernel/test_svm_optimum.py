"""The SVM's optimum and its certificate, against a general QP solver."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from separatrix import SVC
from tests.helpers import blobs, gram, multipliers, sparse_blobs, svm_optimum, svm_values

SEEDS = range(24)
# What CVXPY's answer can be trusted to.
REFERENCE = 1e-8


class Problem(NamedTuple):
    arguments: dict
    X: np.ndarray
    signs: np.ndarray
    weights: np.ndarray
    K: np.ndarray
    optimum: float


@cache
def problem(seed):
    """Every third problem has over 256 rows, past which kernel values may be float32."""
    rng = np.random.default_rng(seed)
    n = rng.integers(270, 330) if seed % 3 == 0 else rng.integers(8, 120)
    make = sparse_blobs if seed % 5 == 0 else blobs
    X, y = make(n, 2, rng.integers(2, 25), seed=seed)
    kernel = {
        "kernel": ["rbf", "linear", "poly", "laplacian"][seed % 4],
        "gamma": 10 ** rng.uniform(-1, 0.3) / X.shape[1],
        "degree": int(rng.integers(2, 4)),
        "coef0": rng.uniform(0, 2),
    }
    C, weights = 10 ** rng.uniform(-2, 2), rng.lognormal(0, rng.choice([0, 1]), n)
    K, signs = gram(X, X, **kernel), 2.0 * y - 1
    return Problem({"C": C, **kernel}, X, signs, weights, K, svm_optimum(K, signs, C * weights))


def assert_certificate_is_true(model, case):
    U, beta = model.C * case.weights, multipliers(model, len(case.signs))
    assert np.all((case.signs * beta >= 0) & (abs(beta) <= U))
    assert abs(beta.sum()) <= 1e-12 * abs(beta).sum()
    # The linear kernel stores its weights, which in a stopped fit need not be Σ β x.
    lower, upper = svm_values(case.K, case.signs, U, beta, model.intercept_[0])
    if model.kernel == "linear":
        a = model.coef_[0]
        upper = a @ a / 2 + U @ np.maximum(0, 1 - case.signs * (case.X @ a + model.intercept_))
    certificate = model.certificate_
    assert certificate.objective == pytest.approx(upper, rel=1e-9)
    assert certificate.gap == pytest.approx(min((upper - lower) / upper, 1), abs=1e-9)
    assert -REFERENCE <= (upper - case.optimum) / upper <= certificate.gap + REFERENCE


@pytest.mark.parametrize("tol", [1e-3, 1e-7])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_optimum_is_reached(seed, tol):
    case = problem(seed)
    model = SVC(tol=tol, **case.arguments).fit(case.X, case.signs, case.weights)
    assert model.certificate_.status == "optimal"
    assert max(model.certificate_.gap, model.certificate_.residual) <= tol
    assert_certificate_is_true(model, case)
    if len(case.signs) <= 256:
        assert model.certificate_.objective == pytest.approx(case.optimum, rel=1e-7)


@pytest.mark.parametrize("share", [0, 0.05, 0.3])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_gap_of_a_stopped_fit_is_still_a_bound(seed, share):
    case = problem(seed)
    max_iter = int(share * len(case.signs))
    model = SVC(tol=1e-5, max_iter=max_iter, **case.arguments)
    with pytest.warns(ConvergenceWarning, match=f"reached max_iter={max_iter}"):
        model.fit(case.X, case.signs, case.weights)
    assert (model.certificate_.status, model.fit_status_) == ("stopped", 1)
    assert model.n_iter_[0] <= max_iter
    assert_certificate_is_true(model, case)


@pytest.mark.parametrize("seed", [0, 1, 3, 6])
def test_a_precomputed_kernel_reaches_the_optimum(seed):
    case = problem(seed)
    model = SVC(kernel="precomputed", C=case.arguments["C"]).fit(case.K, case.signs, case.weights)
    assert model.certificate_.status == "optimal"
    assert_certificate_is_true(model, case)


def test_the_objective_is_summed_over_pairs():
    X, y = blobs(60, 3)
    total = 0
    for left_out in range(3):
        rows = y != left_out
        signs = np.where(y[rows] == y[rows][0], 1.0, -1.0)
        total += svm_optimum(gram(X[rows], X[rows], "rbf"), signs, np.ones(40))
    assert SVC(gamma=1).fit(X, y).certificate_.objective == pytest.approx(total, rel=1e-7)


def test_with_no_free_vector_the_intercept_is_the_middle_of_its_interval():
    # Both multipliers are at C, so a = 0.02, and any b in [−1.02, 0.94] is optimal.
    model = SVC(kernel="linear", C=0.01).fit([[1.0], [3.0]], [0, 1])
    assert model.intercept_[0] == pytest.approx(-0.04)
