"""The gaps of `LogisticRegression` and `LinearSVC` against CVXPY, and their invariances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from separatrix import LinearSVC, LogisticRegression, verify
from tests.helpers import blobs, sparse_blobs
from tests.models.linear.helpers import fit_quietly, objective, optimum

MODELS = [
    LogisticRegression(),
    LogisticRegression(C=100, solver="newton-cg"),
    LogisticRegression(C=0.1, solver="newton-diagonal"),
    LogisticRegression(solver="newton", fit_intercept=False),
    LogisticRegression(l1_ratio=1),
    LogisticRegression(l1_ratio=1, solver="newton-diagonal", fit_intercept=False),
    LogisticRegression(l1_ratio=0.5, C=0.3),
    LinearSVC(),
    LinearSVC(C=30, fit_intercept=False),
    LinearSVC(penalty="l1"),
    LinearSVC(loss="hinge"),
    LinearSVC(loss="hinge", C=10, fit_intercept=False),
]
UNPENALISED = [
    LogisticRegression(C=np.inf, solver=solver)
    for solver in ("auto", "newton-cg", "newton-diagonal")
]


def check_gaps(model, X, y, limits=(0, 1, 2, 4), layout=np.asarray):
    s = np.random.default_rng(3).uniform(0.2, 3, len(y))
    best = optimum(model, X, y, s)
    for max_iter in (*limits, model.max_iter):
        fitted = fit_quietly(clone(model).set_params(max_iter=max_iter), layout(X), y, s)
        value, certificate = objective(fitted, X, y, s), fitted.certificate_
        checked = verify(fitted, layout(X), y, s)
        assert (certificate.objective, checked.objective) == pytest.approx((value, value), rel=1e-9)
        assert min(certificate.gap, checked.gap) >= (value - best) / value - 1e-7
        for each in (certificate, checked):
            assert each.status == ("optimal" if each.gap <= 1e-4 else "stopped")
        assert np.max(fitted.n_iter_) <= max_iter
    assert certificate.status == checked.status == "optimal"
    assert value >= best * (1 - 1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", MODELS + UNPENALISED, ids=repr)
def test_the_gap_is_never_below_the_true_one(model, classes):
    X, y = blobs(80, classes, 5, seed=classes)
    check_gaps(model, X * [1, 30, 0.05, 1, 1] + [0, 0, 0, 4, 0], y)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_gap_with_more_columns_than_rows(model):
    X, y = sparse_blobs(40, 2, 260)
    check_gaps(model, X, y, limits=(1, 3), layout=sparse.csr_array)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[1], *MODELS[7:]], ids=repr)
def test_the_gap_where_shortcuts_are_taken(model):
    X, y = blobs(700, 2, 40, distance=3)
    check_gaps(model, X, y, limits=(2, 6))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "model", [*MODELS, UNPENALISED[0], LogisticRegression(firth=True)], ids=repr
)
def test_weights_equal_repeated_rows_and_sparse_equals_dense(model, classes):
    X, y = blobs(200, classes, 6, seed=5)
    rng = np.random.default_rng(0)
    X, counts = X * (rng.random(X.shape) < 0.25), rng.integers(0, 4, len(y))
    model = clone(model).set_params(tol=1e-9)
    # Under an L1 penalty, an even number of classes leaves a common shift of the scores open.
    method = "predict_proba" if isinstance(model, LogisticRegression) else "decision_function"
    expected = getattr(model.fit(X.repeat(counts, axis=0), y.repeat(counts)), method)(X)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    for layout in (X, sparse.csc_matrix(X), wide):
        assert_allclose(getattr(model.fit(layout, y, counts), method)(layout), expected, atol=1e-4)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [*UNPENALISED, LogisticRegression(firth=True)], ids=repr)
def test_no_penalty_means_no_dependence_on_units_or_offsets(model, classes, layout):
    X, y = blobs(120, classes, 5, seed=1)
    X = np.round(3 * X)
    expected = clone(model).fit(X, y).predict_proba(X)
    for changed in (
        X * [1e-8, 1e-4, 1, 1e4, 1e8],
        X * 1e-8,
        np.add(X, [1e9, -1e9, 1e6, 2020, 0]),
    ):
        fitted = clone(model).fit(layout(changed), y)
        assert_allclose(fitted.predict_proba(layout(changed)), expected, atol=2e-6)
        assert verify(fitted, layout(changed), y).status == fitted.certificate_.status


@pytest.mark.parametrize("condition", [10, 1e7])
@pytest.mark.parametrize("classes", [2, 3])
def test_no_penalty_means_no_dependence_on_an_affine_change(classes, condition):
    X, y = blobs(150, classes, 4)
    rng = np.random.default_rng(2)
    left, right = (np.linalg.qr(rng.normal(size=(4, 4)))[0] for _ in range(2))
    changed = X @ (left * np.geomspace(1, 1 / condition, 4)) @ right + rng.normal(size=4)
    expected = LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    model = LogisticRegression(C=np.inf).fit(changed, y)
    assert_allclose(model.predict_proba(changed), expected, atol=1e-6)
    assert verify(model, changed, y).status == "optimal"


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (LogisticRegression(), (9000, 2, 150)),
        (LogisticRegression(), (3000, 3, 120)),
        (LogisticRegression(), (5000, 25, 10)),
        (LogisticRegression(C=0.05, l1_ratio=0.9), (300, 6, 400)),
        (LinearSVC(), (3000, 3, 60)),
    ],
)
def test_large_fits_verify_and_do_not_depend_on_threads(model, shape):
    X, y = blobs(*shape, distance=3)
    one, two = (clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_array_equal(one.coef_, two.coef_)
    assert verify(one, X, y).status == "optimal"


def test_a_warm_start_saves_steps_and_changes_no_answer():
    X, y = blobs(300, 3, 6)
    warm = LogisticRegression(warm_start=True).fit(X, y).set_params(C=1.2).fit(X, y)
    cold = LogisticRegression(C=1.2).fit(X, y)
    assert warm.n_iter_[0] < cold.n_iter_[0]
    assert_allclose(warm.coef_, cold.coef_, atol=1e-8)
    warm.fit(X * 1e6, y).fit(X[:, :2], y % 2)
    assert_allclose(warm.coef_, cold.fit(X[:, :2], y % 2).coef_, atol=1e-8)


def test_rare_classes_that_stand_apart_take_few_steps(data_dir):
    table = np.loadtxt(data_dir / "shuttle.csv", str, delimiter=",", skiprows=1, max_rows=43_500)
    X = table[:, :-1].astype(float)
    model = LogisticRegression().fit(X / X.std(axis=0), table[:, -1])
    assert model.certificate_.status == "optimal"
    assert model.n_iter_[0] <= 22
