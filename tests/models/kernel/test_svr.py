"""`SVR` against a general QP solver and scikit-learn, and its verifier against wrong models."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from separatrix import SVR, DataError, verify
from separatrix._models.kernel.smo.decomposition import Decomposition
from separatrix._models.kernel.svr.search import scores_on_C_path
from tests.helpers import gram, multipliers, waves


def primal(model, K, y, weights=1.0):
    beta = multipliers(model, len(y))
    errors = abs(y - K @ beta - model.intercept_[0])
    return beta @ K @ beta / 2 + model.C * (weights * np.maximum(errors - model.epsilon, 0)).sum()


def optimum(K, y, C, epsilon):
    beta = cp.Variable(len(y))
    dual = y @ beta - epsilon * cp.norm1(beta) - cp.quad_form(beta, cp.psd_wrap(K)) / 2
    return cp.Problem(cp.Maximize(dual), [cp.sum(beta) == 0, cp.abs(beta) <= C]).solve(cp.CLARABEL)


# Past 128 rows the variables are folded, and past 256 there are working sets.
@pytest.mark.parametrize("n", [40, 150, 300])
@pytest.mark.parametrize(
    ("kernel", "C", "epsilon"),
    [
        ("rbf", 3, 0.1),
        ("rbf", 1e-3, 0.3),
        ("laplacian", 1, 0),
        ("poly", 1, 0.2),
        ("linear", 9, 0.1),
    ],
)
def test_the_certificate_brackets_the_optimum(n, kernel, C, epsilon):
    (X, y), weights = waves(n), np.linspace(0.5, 2, n)
    K = gram(X, X, kernel, 0.3)
    best = optimum(K, y, C * weights, epsilon)
    for tol in (1e-3, 1e-6):
        model = SVR(kernel=kernel, gamma=0.3, C=C, epsilon=epsilon, tol=tol).fit(X, y, weights)
        for certificate in (model.certificate_, verify(model, X, y, weights)):
            assert certificate.status == "optimal"
            assert_allclose(certificate.objective, primal(model, K, y, weights), rtol=1e-7)
            assert -1e-7 <= 1 - best / certificate.objective <= certificate.gap + 1e-7


@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_attributes_are_scikit_learns(kernel, layout):
    X, y = waves(60)
    ours, theirs = (kind(kernel=kernel, tol=1e-9).fit(layout(X), y) for kind in (SVR, svm.SVR))
    names = ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_", "shape_fit_"]
    for name in names + ["coef_"] * (kernel == "linear"):
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert type(found) is type(expected)
        assert abs(found - expected).max() < 1e-4 if name != "shape_fit_" else found == expected
    assert_allclose(ours.predict(layout(X)), theirs.predict(layout(X)), atol=1e-5)


def test_a_precomputed_or_callable_kernel_gives_the_same_model():
    (X, y), rbf = waves(150), partial(gram, kernel="rbf", gamma=0.3)
    weights = np.arange(150) % 3
    expected = SVR(gamma=0.3, tol=1e-8).fit(X, y, weights).predict(X)
    for kernel, data in [(rbf, X), ("precomputed", rbf(X, X))]:
        model = SVR(kernel=kernel, tol=1e-8).fit(data, y, weights)
        assert_allclose(model.predict(data), expected, atol=1e-6)
        assert verify(model, data, y, weights).status == "optimal"


def test_shrinking_and_threads_reach_the_same_certified_model(monkeypatch):
    X, y = waves(3000)
    shrunk, shrink = [], Decomposition._shrink_if_it_pays

    def noting(self, work):
        shrink(self, work)
        shrunk.append(self._shrunk is not None)

    monkeypatch.setattr(Decomposition, "_shrink_if_it_pays", noting)
    alone, shared = (SVR(C=30, epsilon=0.3, cache_size=0.1, n_jobs=n).fit(X, y) for n in (1, 2))
    assert any(shrunk)
    assert_array_equal(alone.dual_coef_, shared.dual_coef_)
    assert verify(alone, X, y).status == "optimal"


@pytest.mark.parametrize("n", [50, 400])
@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e6), (0, 1e-6)])
def test_the_origin_and_units_of_y_do_not_matter(n, offset, unit):
    X, y = waves(n)
    expected = SVR(tol=1e-6).fit(X, y)
    model = SVR(C=unit, epsilon=0.1 * unit).fit(X, offset + unit * y)
    assert model.certificate_.status == verify(model, X, offset + unit * y).status == "optimal"
    assert_allclose(model.certificate_.objective / unit**2, expected.certificate_.objective, 1e-3)


def test_an_offset_that_rounds_the_predictions_is_not_certified():
    X, y = waves(50)
    with pytest.warns(ConvergenceWarning, match="no closer in float64"):
        model = SVR().fit(X, y + 1e15)
    assert model.certificate_.status == verify(model, X, y + 1e15).status == "stopped"


@pytest.mark.parametrize("n", [50, 400])
def test_an_outlying_target_counts_no_more_than_any_outside_the_tube(n):
    X, y = waves(n)
    near, far = (SVR().fit(X, np.append(y[1:], last)) for last in (100, 1e12))
    assert far.certificate_.status == "optimal"
    assert_allclose(far.predict(X), near.predict(X), atol=5e-3)


@pytest.mark.parametrize("n", [5, 400])
def test_targets_within_the_tube_need_no_support_vector(n):
    X, y = waves(n)
    model = SVR(epsilon=10).fit(X, y)
    assert model.n_support_ == [0]
    assert_allclose(model.predict(X), (y.min() + y.max()) / 2)
    assert model.certificate_.status == verify(model, X, y).status == "optimal"


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("name", ["dual_coef_", "intercept_", "support_vectors_", "_coef"])
def test_a_wrong_model_fails_verify(kernel, name):
    X, y = waves(60)
    model = SVR(kernel=kernel).fit(X, y)
    if getattr(model, name) is None:
        model.dual_coef_ *= 0.9  # This keeps the multipliers feasible.
    else:
        getattr(model, name).flat[0] += 0.05
    assert verify(model, X, y).status == "stopped"


def test_a_stopped_fit_warns_and_keeps_a_true_bound():
    X, y = waves(300)
    with pytest.warns(ConvergenceWarning, match="max_iter=20"):
        model = SVR(gamma=0.3, max_iter=20).fit(X, y)
    certificate, best = model.certificate_, SVR(gamma=0.3).fit(X, y).certificate_.objective
    assert (certificate.status, model.fit_status_) == ("stopped", 1)
    assert 0.01 < 1 - best / certificate.objective <= certificate.gap


@pytest.mark.parametrize("n", [60, 400])
def test_a_path_scores_as_separate_fits_do(n):
    (X, y), Cs, weights = waves(n), [0.1, 1.0, 10.0], np.arange(n) % 3
    scores, classes = scores_on_C_path(SVR(tol=1e-6), Cs, (X, y + 5, weights), X[:9])
    assert len(classes) == 0
    for C, found in zip(Cs, scores, strict=True):
        expected = SVR(C=C, tol=1e-6).fit(X, y + 5, weights).predict(X[:9])
        assert_allclose(found, expected[:, None], atol=1e-4)


def test_a_target_that_is_not_finite_is_refused():
    with pytest.raises(DataError, match="y contains infinity at row 1"):
        SVR().fit([[0], [1]], [0, np.inf])
