"""Poisson and gamma regression, against statsmodels, CVXPY and scikit-learn."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mean_tweedie_deviance

import separatrix as sx
from separatrix import DataError, DataWarning, GammaRegressor, PoissonRegressor, verify
from separatrix._models.linear.glm.deviance import Deviance
from tests.models.linear.helpers import fit_quietly

both = pytest.mark.parametrize("kind", [PoissonRegressor, GammaRegressor])


def sample(kind, n=120, d=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    mean = np.exp(0.5 + X @ rng.normal(size=d) / np.sqrt(d))
    y = rng.poisson(mean).astype(float) if kind is PoissonRegressor else rng.gamma(3, mean / 3)
    return X, y, rng.integers(1, 4, n).astype(float)


def objective(model, X, y, s=None):
    power = 1 if "Poisson" in type(model).__name__ else 2
    deviance = mean_tweedie_deviance(y, model.predict(X), sample_weight=s, power=power)
    return deviance / 2 + model.alpha * model.coef_ @ model.coef_ / 2


@both
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 0.01, 10])
def test_the_objective_is_cvxpys(kind, intercept, alpha):
    import cvxpy as cp

    X, y, s = sample(kind, 40)
    model = kind(alpha=alpha, fit_intercept=intercept, tol=1e-9).fit(X, y, s)
    a, b = cp.Variable(4), cp.Variable()
    f = X @ a + b * float(intercept)
    if kind is PoissonRegressor:
        losses = cp.exp(f) - cp.multiply(y, f) - y + y * np.log(np.maximum(y, 1))
    else:
        losses = cp.multiply(y, cp.exp(-f)) + f - np.log(y) - 1
    total = s / s.sum() @ losses + alpha * cp.sum_squares(a) / 2
    best = cp.Problem(cp.Minimize(total)).solve(cp.CLARABEL)
    for found in (model.certificate_, verify(model, X, y, s)):
        assert found.status == "optimal"
        assert found.objective == pytest.approx(best, rel=1e-6)
        assert found.objective == pytest.approx(objective(model, X, y, s), rel=1e-12)


@both
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", ["lbfgs", "newton-cholesky", "newton-cg", "newton-diagonal"])
def test_it_matches_scikit_learn(kind, solver, layout):
    X, y, s = sample(kind, 300, 30)
    X = layout(X * (np.abs(X) > 1.3))
    ours = kind(alpha=0.1, solver=solver, tol=1e-12).fit(X, y, s)
    peer = getattr(linear_model, kind.__name__)
    theirs = peer(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y, s)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-6)
    assert ours.score(X, y, s) == pytest.approx(theirs.score(X, y, s), abs=1e-6)


@both
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shift", [0, 1], ids=["zeros", "no zeros"])
def test_the_summary_is_statsmodels(kind, intercept, shift):
    X, y, s = sample(kind)
    X, y = X * [1, 1e3, 1e-3, 1] + [0, 0, 0, 3], y + shift
    model = kind(alpha=0, fit_intercept=intercept).fit(X, y, s)
    family = sm.families.Poisson if kind is PoissonRegressor else sm.families.Gamma
    design = sm.add_constant(X) if intercept else X
    peer = sm.GLM(y, design, family(sm.families.links.Log()), freq_weights=s).fit(tol=1e-13)
    frame = model.summary(level=0.9).to_frame()
    assert frame["term"].to_list() == ["(intercept)"] * intercept + ["x0", "x1", "x2", "x3"]
    expected = [peer.params, peer.bse, peer.tvalues, *peer.conf_int(0.1).T, np.exp(peer.params)]
    found = frame.select("coef", "std_error", "z", "ci_low", "ci_high", "mean_ratio")
    assert_allclose(found.to_numpy().T, expected, rtol=1e-4)
    assert_allclose(frame["p_value"], peer.pvalues, atol=1e-6)


@both
def test_a_penalised_summary_has_no_tests(kind):
    X, y, _ = sample(kind)
    summary = kind().fit(pl.DataFrame(X, ["a", "<b>", "c", "d"]), y).summary()
    assert summary.to_frame().columns == ["term", "coef", "mean_ratio"]
    assert "Use alpha=0" in repr(summary)
    assert "&lt;b&gt;" in summary._repr_html_()


@both
@pytest.mark.parametrize("alpha", [0, 0.1])
def test_verify_finds_wrong_weights(kind, alpha):
    X, y, _ = sample(kind)
    for name, change in [("coef_", [0, 0.1, 0, 0]), ("intercept_", 0.1), ("coef_", 1e6)]:
        model = kind(alpha=alpha).fit(X, y)
        setattr(model, name, getattr(model, name) + change)
        assert verify(model, X, y).status == "stopped"
    model = kind(alpha=alpha).fit(X, y).set_params(fit_intercept=False)
    assert verify(model, X, y).status == "stopped"


def test_verify_penalises_the_weight_of_an_empty_column():
    X, y, _ = sample(PoissonRegressor)
    X = sparse.csr_array(X * [1, 1, 1, 0] * (X > 1))
    model = PoissonRegressor().fit(X, y)
    model.coef_[3] = 1
    assert verify(model, X, y).status == "stopped"


def distort(case, X, y):
    return {
        "plain": (X, y),
        "offset": (X + 1e9, y),
        "units": (X * [1e-12, 1, 1e6, 1e12], y),
        "outlying cell": (np.vstack([X, [1e7, 0, 0, 0]]), np.append(y, 1)),
        "outlying target": (X, np.append(y[:-1], 1e9)),
        "huge targets": (X, y * 1e100),
        "tiny targets": (X, y * 1e-100),
        "offset targets": (X, y + 1e4),
    }[case]


@both
@pytest.mark.parametrize("alpha", [0, 1e-3])
@pytest.mark.parametrize(
    "case",
    [
        *("plain", "offset", "units", "outlying cell"),
        *("outlying target", "huge targets", "tiny targets", "offset targets"),
    ],
)
def test_every_gap_is_a_true_bound(kind, alpha, case):
    X, y = distort(case, *sample(kind)[:2])
    best = kind(alpha=alpha, tol=1e-7).fit(X, y)
    assert verify(best, X, y).status == "optimal"
    assert best.certificate_.objective == pytest.approx(objective(best, X, y), rel=1e-3)
    for steps in range(4):
        model = fit_quietly(kind(alpha=alpha, max_iter=steps), X, y)
        for found in (model.certificate_, verify(model, X, y)):
            assert 1 - best.certificate_.objective / found.objective <= found.gap + 1e-9


@both
def test_scaling_the_target_moves_only_the_intercept(kind):
    X, y, _ = sample(kind)
    plain, scaled = (kind(alpha=0).fit(X, y * unit) for unit in (1, 1e30))
    assert_allclose(scaled.coef_, plain.coef_, rtol=1e-8)
    assert scaled.intercept_ - plain.intercept_ == pytest.approx(np.log(1e30))


@both
def test_an_exact_fit_is_optimal(kind):
    X = sample(kind)[0]
    for coef in ([1, -2, 0, 0.5], [0, 0, 0, 0]):
        model = kind(alpha=0).fit(X, y := np.exp(X @ coef + 3))
        assert_allclose(model.coef_, coef, atol=1e-8)
        assert model.certificate_.status == verify(model, X, y).status == "optimal"


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_the_dual_value_is_the_conjugate(family):
    rng = np.random.default_rng(0)
    y = rng.poisson(2, 50) + (family == "gamma") * 0.5
    loss, f = Deviance.of(family, y, np.full(50, 0.02)), rng.normal(size=(1, 50))
    value, neg_grad, curvature = loss.value_and_derivatives(f)
    assert loss.dual_value(neg_grad) - np.vdot(neg_grad, f) == pytest.approx(value, rel=1e-12)
    assert_allclose(
        (neg_grad - loss.value_and_derivatives(f + 1e-7).neg_grad) / 1e-7, curvature, rtol=1e-4
    )
    for _ in range(20):
        dual = loss.project(neg_grad + rng.normal(0, 0.02, f.shape))
        assert loss.dual_value(dual) - np.vdot(dual, f) <= value


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("hidden", [False, True], ids=["one column", "a combination"])
def test_a_level_of_zero_counts_has_no_maximum(layout, hidden):
    X, y, _ = sample(PoissonRegressor)
    level = np.isin(np.arange(len(y)), np.flatnonzero(y == 0)[:3])
    X = np.column_stack([X, level + hidden * (X[:, 0] + 5)])
    with pytest.raises(sx.SeparationError, match=r"by columns? [04].*no maximum") as caught:
        PoissonRegressor(alpha=0).fit(layout(X), y)
    change = X @ caught.value.witness[0, :-1] + caught.value.witness[0, -1]
    assert (change[level] < -0.01).all()
    assert_allclose(change[~level], 0, atol=1e-8)
    assert PoissonRegressor(alpha=1e-6).fit(X, y).certificate_.status == "optimal"
    y[np.argmax(level)] = 1
    assert PoissonRegressor(alpha=0).fit(layout(X), y).certificate_.status == "optimal"


def test_counts_that_are_all_zero_have_a_maximum_only_without_an_intercept():
    X = sample(PoissonRegressor)[0]
    with pytest.raises(sx.SeparationError, match="Every target is zero"):
        PoissonRegressor().fit(X, np.zeros(len(X)))
    model = PoissonRegressor(fit_intercept=False).fit(X, np.zeros(len(X)))
    assert model.certificate_.status == "optimal"


@both
def test_a_collinear_column_is_named_and_left_out(kind):
    X, y, _ = sample(kind)
    with pytest.warns(DataWarning, match="column 4 .* an alpha above 0"):
        model = kind(alpha=0).fit(wider := np.column_stack([X, X[:, 0] - X[:, 1]]), y)
    frame = model.summary().to_frame()
    assert frame.row(-1)[:3] == ("x4", 0, None)
    assert_allclose(
        frame["std_error"][:-1], kind(alpha=0).fit(X, y).summary().to_frame()["std_error"]
    )
    assert verify(model, wider, y).status == "optimal"


def test_a_target_out_of_range_names_its_row():
    X = np.eye(3)
    with pytest.raises(DataError, match=r"y is -1 at row 2 .* from 0"):
        PoissonRegressor().fit(X, [1, 0, -1], [0, 1, 1])
    with pytest.raises(DataError, match=r"y is 0 at row 1 .* above 0.*PoissonRegressor"):
        GammaRegressor().fit(X, [1, 0, 2])


@both
def test_limits_and_warm_starts(kind):
    X, y, _ = sample(kind)
    for limit in ({"max_iter": 0}, {"max_time": 1e-9}):
        with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
            model = kind(alpha=0, **limit).fit(X, y)
        assert model.certificate_.status == "stopped"
        assert_allclose(model.predict(X), y.mean())
    model = kind(alpha=0.01, warm_start=True).fit(X, y)
    cold = model.n_iter_
    assert model.fit(X, y).n_iter_ <= 1 < cold
    assert model.fit(X * 1e4, y).certificate_.status == "optimal"


@both
def test_it_is_saved_and_exported(kind, tmp_path):
    X, y, _ = sample(kind)
    sx.save(model := kind(alpha=0).fit(X, y), tmp_path / "glm.sepx")
    loaded = sx.load(tmp_path / "glm.sepx")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert repr(loaded.summary()) == repr(model.summary())
    session = InferenceSession(sx.to_onnx(loaded).SerializeToString())
    assert_allclose(session.run(None, {"X": X})[0].ravel(), model.predict(X), rtol=1e-10)


@both
@pytest.mark.parametrize("shape", [(2000, 4), (200, 70)], ids=["tall", "wide and mostly zero"])
def test_the_shortcuts_for_larger_tables_reach_the_optimum(kind, shape):
    X, y, s = sample(kind, *shape)
    X, y = X * (np.abs(X) > 1.5), y + 1
    ours = kind(alpha=0.01, tol=1e-8).fit(X, y, s)
    peer = getattr(linear_model, kind.__name__)(alpha=0.01, solver="newton-cholesky", tol=1e-10)
    assert objective(ours, X, y, s) == pytest.approx(objective(peer.fit(X, y, s), X, y, s), 1e-8)
    assert verify(ours, X, y, s).status == "optimal"


@both
@pytest.mark.parametrize("count", [5, 1e4, 1e10, 1e20])
def test_a_row_with_a_column_of_its_own_is_fitted_exactly_or_not_claimed(kind, count):
    X, y = sample(kind)[:2]
    best = kind(alpha=0).fit(X[1:], y[1:]).certificate_.objective * (1 - 1 / len(y))
    X, y = np.column_stack([X, np.arange(len(y)) == 0]), np.append(count, y[1:])
    model = fit_quietly(kind(alpha=0), X, y)
    for found in (model.certificate_, verify(model, X, y)):
        assert found.objective * (1 - found.gap) <= best * (1 + 1e-9)
        assert found.status == "optimal" or count == 1e20
