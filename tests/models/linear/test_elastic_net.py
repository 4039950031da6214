"""`Lasso`, `ElasticNet` and `LassoCV`, against CVXPY, scikit-learn and identities."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, ShuffleSplit

from separatrix import DataError, ElasticNet, Lasso, LassoCV, verify
from separatrix._models.linear.elastic_net import solver, sweeps
from tests.models.linear.helpers import regression_rows

TIGHT = {"tol": 1e-13, "max_iter": 10**5}
both_layouts = pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
tall_and_wide = pytest.mark.parametrize("shape", [(80, 12), (25, 150)], ids=["tall", "wide"])


def objective(model, X, y, s):
    a, ratio = model.coef_, model.l1_ratio
    penalty = ratio * np.abs(a).sum() + (1 - ratio) * a @ a / 2
    return np.average((y - model.predict(X)) ** 2, weights=s) / 2 + model.alpha * penalty


def optimum(model, X, y, s):
    a, b, ratio = cp.Variable(X.shape[1], nonneg=model.positive), cp.Variable(), model.l1_ratio
    loss = s / s.sum() @ cp.square(y - X @ a - b * model.fit_intercept) / 2
    penalty = ratio * cp.norm1(a) + (1 - ratio) * cp.sum_squares(a) / 2
    return cp.Problem(cp.Minimize(loss + model.alpha * penalty)).solve(cp.CLARABEL)


@both_layouts
@tall_and_wide
@pytest.mark.parametrize(
    "model",
    [
        Lasso(0.05),
        Lasso(0.05, positive=True),
        Lasso(0.05, fit_intercept=False),
        ElasticNet(0.1),
        ElasticNet(0.1, l1_ratio=0, positive=True),
    ],
    ids=repr,
)
def test_the_optimum_is_cvxpys(model, shape, layout):
    X, y, s = regression_rows(*shape)
    found = objective(model.fit(layout(X), y, s), X, y, s)
    assert found == pytest.approx(optimum(model, X, y, s), rel=model.tol)
    for certificate in (model.certificate_, verify(model, X, y, s)):
        assert (certificate.status, certificate.objective) == ("optimal", pytest.approx(found))


@pytest.mark.parametrize("route", ["columns", "sweeps alone"])
def test_the_routes_for_large_supports_reach_the_same_optimum(route, monkeypatch):
    X, y, s = regression_rows(200, 120, density=0.1)
    expected = ElasticNet(0.01, **TIGHT).fit(X, y, s)
    if route == "columns":
        monkeypatch.setattr(solver, "MAX_FACTOR_SIZE", 0)
    else:
        monkeypatch.setattr(sweeps, "_MAX_SUPPORT", 1)
    model = ElasticNet(0.01, tol=1e-11, max_iter=10**5).fit(X, y, s)
    assert model.n_iter_ > 2 * expected.n_iter_
    assert_allclose(model.coef_, expected.coef_, atol=1e-5)


@pytest.mark.parametrize("kind", [Lasso, ElasticNet])
@pytest.mark.parametrize("columns", [0, [0], [0, 1]], ids=["vector", "one column", "two"])
def test_the_attributes_are_scikit_learns(kind, columns):
    X, y, s = regression_rows()
    y = np.column_stack([y, X[:, 0] - y])[:, columns]
    ours = kind(0.1).fit(X, y, s)
    theirs = getattr(linear_model, kind.__name__)(0.1, **TIGHT).fit(X, y, s)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-8, strict=True)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7, strict=True)
    assert_array_equal(ours.sparse_coef_.indices, theirs.sparse_coef_.indices)
    assert 0 <= ours.dual_gap_ < 1e-10


def test_every_coefficient_is_zero_from_the_largest_correlation_up():
    X, y, _ = regression_rows()
    largest = np.abs(X.T @ (y - y.mean())).max() / len(y)
    assert not Lasso(largest * (1 + 1e-9)).fit(X, y).coef_.any()
    assert np.count_nonzero(Lasso(largest * (1 - 1e-6)).fit(X, y).coef_) == 1
    assert LassoCV().fit(X, y).alphas_[0] == pytest.approx(largest)


@pytest.mark.parametrize("alpha", [0, 1e-17, 1e-12])
def test_a_vanishing_penalty_gives_certified_least_squares(alpha):
    X, y, s = regression_rows()
    X = np.column_stack([X, X[:, 0] + X[:, 1]])
    model = Lasso(alpha).fit(X, y, s)
    expected = linear_model.LinearRegression().fit(X[:, :-1], y, s).predict(X[:, :-1])
    assert_allclose(model.predict(X), expected, atol=1e-8)
    assert verify(model, X, y, s).status == "optimal"


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-100, 1), (1e100, 1e-100), (1, 1e100)])
def test_units_and_offsets_change_no_prediction(x_unit, y_unit):
    X, y, s = regression_rows()
    moved = (X + 1e6) * x_unit, (y - 1e6) * y_unit
    model = Lasso(0.05 * x_unit * y_unit).fit(*moved, s)
    expected = Lasso(0.05).fit(X, y, s).predict(X)
    assert_allclose(model.predict(moved[0]) / y_unit + 1e6, expected, atol=1e-7)
    assert verify(model, *moved, s).status == "optimal"


@pytest.mark.parametrize("seed", range(30))
def test_the_gap_is_never_below_the_true_excess(seed):
    rng = np.random.default_rng(seed)
    X, y, s = regression_rows(40, rng.choice([6, 60]), seed=seed)
    X[:, 1] = X[:, 0] + 10.0 ** -rng.integers(1, 8) * rng.normal(size=40)
    X[0, 2] *= 10.0 ** rng.integers(9)
    X *= 10.0 ** rng.integers(-6, 7, X.shape[1])
    model = ElasticNet(10 ** rng.uniform(-6, 0), l1_ratio=rng.choice([0.5, 1]), positive=seed < 9)
    best, coef = objective(model.fit(X, y, s), X, y, s), model.coef_
    for error in (1e-6, 1e-3, 1):
        model.coef_ = coef * np.exp(error * rng.normal(size=len(coef)))
        excess = 1 - best / objective(model, X, y, s)
        assert verify(model, X, y, s).gap >= excess - 1e-8


@both_layouts
@pytest.mark.parametrize("kind", [Lasso, ElasticNet, LassoCV])
def test_verify_finds_a_wrong_parameter(kind, layout):
    X, y, _ = regression_rows()
    X[:, -1] = 0
    model = (kind() if kind is LassoCV else kind(0.1)).fit(layout(X), y)
    for j in range(X.shape[1]):
        model.coef_[j] += 0.1
        assert verify(model, layout(X), y).status == "stopped"
        model.coef_[j] -= 0.1
    assert verify(model, layout(X), y).status == "optimal"
    model.intercept_ += 0.1
    assert verify(model, layout(X), y).status == "stopped"


@pytest.mark.parametrize("setting", [{"positive": True}, {"fit_intercept": False}], ids=str)
def test_verify_finds_a_broken_constraint(setting):
    X, y, _ = regression_rows()
    assert verify(Lasso(0.01).fit(X, y).set_params(**setting), X, y).status == "stopped"


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}], ids=str)
@pytest.mark.parametrize("model", [Lasso(1e-3), LassoCV(alphas=[1e-3])], ids=repr)
def test_a_limit_is_named(model, limit):
    X, y, _ = regression_rows(100, 90)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = type(model)(**model.get_params() | limit).fit(X, y)
    assert model.certificate_.status == verify(model, X, y).status == "stopped"


def test_a_warm_start_saves_sweeps_and_may_change_the_data():
    X, y, _ = regression_rows(100, 90)
    model = Lasso(1e-3, warm_start=True).fit(X, y)
    cold, coef = model.n_iter_, model.coef_.copy()
    assert model.fit(X, y).n_iter_ == 1 < cold
    assert_allclose(model.coef_, coef, atol=1e-9)
    assert_allclose(model.fit(X[:, :5], y).coef_, Lasso(1e-3).fit(X[:, :5], y).coef_)


@both_layouts
@tall_and_wide
@pytest.mark.parametrize(
    "settings",
    [{}, {"fit_intercept": False, "positive": True}, {"cv": ShuffleSplit(3, random_state=0)}],
    ids=["default", "positive", "shuffled"],
)
def test_cross_validation_is_scikit_learns(settings, shape, layout):
    X, y, s = regression_rows(*shape)
    s[3], settings = 0, {"alphas": 12, "eps": 0.02, **settings}
    ours = LassoCV(**settings).fit(layout(X), y, s)
    theirs = linear_model.LassoCV(**settings, **TIGHT).fit(X, y, s)
    for name in ("alphas_", "mse_path_", "alpha_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7, err_msg=name)


def test_folds_by_group_and_folds_without_weight():
    X, y, _ = regression_rows()
    groups = np.arange(len(y)) % 4
    by_group = LassoCV(cv=GroupKFold(4)).fit(X, y, groups=groups)
    listed = LassoCV(cv=list(GroupKFold(4).split(X, y, groups)), n_jobs=1).fit(X, y)
    assert_array_equal(by_group.mse_path_, listed.mse_path_)
    with pytest.raises(DataError, match="Every fold needs"):
        listed.fit(X, y, groups > 0)
