"""The additive models, against Gaussian process regression, a general solver and known curves."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from scipy import sparse
from scipy.optimize import approx_fprime, minimize
from scipy.special import log_softmax

import separatrix as sx
from separatrix import AdditiveClassifier, AdditiveRegressor, plot, verify
from separatrix._models.linear.additive.basis import Basis
from separatrix._models.linear.additive.solver import SquaredError


def problem(n=300, seed=0):
    """Return a smooth column, one that is mostly zero, an indicator and noise, with their sum."""
    rng = np.random.default_rng(seed)
    amount = rng.integers(1, 12, n) * 100 * (rng.random(n) < 0.4)
    X = np.column_stack([rng.uniform(-3, 3, n), amount, rng.random(n) < 0.5, rng.normal(size=n)])
    truth = np.sin(2 * X[:, 0]) + 3 * (amount == 500) + X[:, 2]
    return X, truth + 0.2 * rng.normal(size=n), truth


def classes_of(y, k):
    return np.digitize(y, np.quantile(y, np.arange(1, k) / k))


def scaled_features(model, X):
    basis = Basis(model.knot_columns_, model.knots_, model._positions)
    return basis.features(X).toarray() * model._scales


def test_the_hats_make_a_brownian_motion_in_the_position():
    X = problem()[0][:, :2]
    basis = Basis.fit(X, np.ones(len(X)), 20, 1)[0]
    for j in range(2):
        own = basis.knot_columns == j
        at_knots = np.zeros((own.sum(), 2))
        at_knots[:, j] = basis.knots[own]
        # The first function is the line in the value.
        Z = (basis.features(at_knots).toarray()[:, 2:] * basis._functions.variances**0.5)[:, own][
            :, 1:
        ]
        assert_allclose(Z @ Z.T, np.minimum.outer(*[basis.positions[own]] * 2), atol=1e-12)


def test_the_regressor_is_the_posterior_mean_of_its_prior():
    (X, y, _), later = problem(), 1.5 * problem(50, seed=1)[0]
    s = np.linspace(0.5, 2, len(y))
    model = AdditiveRegressor(0.3, tol=1e-12).fit(X, y, sample_weight=s)
    Z, ones = scaled_features(model, X), np.ones((len(y), 1))
    system = np.block([[Z @ Z.T + np.diag(0.3 / s), ones], [ones.T, 0]])
    *dual, intercept = np.linalg.solve(system, np.append(y, 0))
    expected = scaled_features(model, later) @ Z.T @ dual + intercept
    assert_allclose(model.predict(later), expected, atol=1e-5)
    assert model.certificate_.objective == pytest.approx(0.3 * y @ dual / 2)


@pytest.mark.parametrize("k", [2, 3])
def test_the_classifier_reaches_the_optimum_of_a_general_solver(k):
    X, y, _ = problem(120)
    y = classes_of(y, k)
    model = AdditiveClassifier(0.5, max_knots=6).fit(X, y)
    Z, r = scaled_features(model, X), len(model.intercept_)

    def objective(theta):
        W = theta[r:].reshape(-1, r)
        scores = np.column_stack([np.zeros((len(y), k - r)), Z @ W + theta[:r]])
        return 0.25 * np.sum(W**2) - log_softmax(scores, axis=1)[np.arange(len(y)), y].sum()

    best = minimize(objective, np.zeros(r * (Z.shape[1] + 1)), method="L-BFGS-B", tol=1e-13).fun
    for certificate in (model.certificate_, verify(model, X, y)):
        assert certificate.status == "optimal"
        assert certificate.objective == pytest.approx(best, rel=1e-7)


def test_the_squared_error_has_its_gradient_and_its_conjugate():
    y, f, w = np.random.default_rng(0).random((3, 5))
    loss = SquaredError(y, w)
    value, neg_grad, _ = loss.value_and_derivatives(f[None])
    assert_allclose(
        -neg_grad[0],
        approx_fprime(f, lambda f: loss.value_and_derivatives(f[None]).value),
        atol=1e-6,
    )
    assert loss.dual_value(neg_grad) - neg_grad[0] @ f == pytest.approx(value)


def test_it_finds_a_wave_and_a_spike_and_leaves_noise_flat():
    (X, y, _), (later, _, truth) = problem(1500), problem(seed=1)
    model = AdditiveRegressor(0.1).fit(X, y)
    assert np.abs(model.predict(later) - truth).mean() < 0.05
    assert model.heights_[:, model.knot_columns_ == 3].std() < 0.05
    assert model.slopes_[0] == pytest.approx([0, 0, 1, 0], abs=0.05)


def test_predicting_is_interpolation_of_centred_curves():
    (X, y, _), later = problem(), 3 * problem(seed=1)[0]
    model = AdditiveRegressor().fit(X, y)
    expected = model.intercept_ + later @ model.slopes_[0]
    for j in (0, 1, 3):
        curve = model.knots_[model.knot_columns_ == j], model.heights_[0, model.knot_columns_ == j]
        expected += np.interp(later[:, j], *curve)
        assert np.interp(X[:, j], *curve).mean() == pytest.approx(0, abs=1e-12)
    assert_allclose(model.predict(later), expected, atol=1e-12)


def test_the_units_of_curved_columns_and_of_the_target_do_not_matter():
    X, y, _ = problem()
    moved = X * [1e-9, 1e9, 1, 5] + [0, 7, 0, 100]
    found = AdditiveRegressor(tol=1e-10).fit(moved, 1e6 * y + 1e12).predict(moved)
    assert_allclose(
        (found - 1e12) / 1e6, AdditiveRegressor(tol=1e-10).fit(X, y).predict(X), atol=1e-4
    )


def test_a_wide_sparse_block_stays_linear_in_either_layout():
    X, y, _ = problem(200)
    words = sparse.random_array((200, 150), density=0.05, rng=0)
    X = sparse.hstack([X[:, :1], words], "csr")
    for layout in (X, X.toarray()):
        assert set(AdditiveRegressor().fit(layout, y).knot_columns_) == {0}


def test_a_warm_start_reaches_the_same_model_in_fewer_steps():
    X, y, _ = problem(1000)
    y = classes_of(y, 2)
    cold = AdditiveClassifier(0.1).fit(X, y)
    warm = AdditiveClassifier(0.15, warm_start=True).fit(X, y).set_params(alpha=0.1).fit(X, y)
    assert_allclose(warm.predict_proba(X), cold.predict_proba(X), atol=0.01)
    assert warm.n_iter_ <= cold.n_iter_
    assert warm.fit(X[:, :2], y).certificate_.status == "optimal"


def test_a_class_without_weight_is_never_predicted():
    X, y, _ = problem()
    y = classes_of(y, 4)
    model = AdditiveClassifier().fit(X, y, sample_weight=y != 1)
    assert not model.predict_proba(X)[:, 1].any()
    assert verify(model, X, y, y != 1).status == "optimal"


@pytest.mark.parametrize("kind", [AdditiveClassifier, AdditiveRegressor])
@pytest.mark.parametrize(
    ("name", "at"),
    [("heights_", (0, 9)), ("slopes_", (0, 0)), ("slopes_", (0, 2)), ("intercept_", 0)],
)
def test_verify_sees_a_changed_model(kind, name, at):
    X, y, _ = problem()
    y = classes_of(y, 3)
    model = kind().fit(X, y)
    assert verify(model, X, y).objective == pytest.approx(model.certificate_.objective)
    getattr(model, name)[at] += 0.5
    assert verify(model, X, y).status == "stopped"


@pytest.mark.parametrize("columns", [[0, 1, 2, 3], [2]], ids=["curves", "no curves"])
@pytest.mark.parametrize("k", [0, 2, 3])
def test_a_file_and_an_onnx_graph_answer_as_the_model_does(k, columns, tmp_path):
    (X, y, _), later = problem(), 2 * problem(seed=1)[0][:, columns]
    model = AdditiveClassifier() if k else AdditiveRegressor()
    model.fit(X[:, columns], classes_of(y, k) if k else y)
    sx.save(model, tmp_path / "m.sepx")
    method, output = ("predict_proba", "probabilities") if k else ("predict", "prediction")
    expected = getattr(model, method)(later)
    assert_array_equal(getattr(sx.load(tmp_path / "m.sepx"), method)(later), expected)
    session = InferenceSession(sx.to_onnx(model).SerializeToString())
    assert_allclose(session.run([output], {"X": later})[0], expected, atol=1e-10)


def test_a_trained_table_is_drawn_in_its_own_units():
    X, y, _ = problem(600)
    table = pl.DataFrame({"x": 10 * X[:, 0] + 50, "amount": X[:, 1], "on": X[:, 2], "y": 100 * y})
    model = sx.train(table, "y", model="additive", holdout=0)
    assert verify(model, table).status == "optimal"
    ax = plot.curve(model, "x", ax=Figure().subplots())
    x, heights = ax.lines[0].get_data()
    assert np.abs(heights - 100 * np.sin((x - 50) / 5)).mean() < 10
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "added to y")
    with pytest.raises(ValueError, match=r"'on' has no curve.*'x', 'amount'"):
        plot.curve(model, "on")


def test_each_class_has_a_line():
    X, y, _ = problem()
    model = AdditiveClassifier().fit(X, np.array(["a", "b", "c"])[classes_of(y, 3)])
    ax = plot.curve(model, 1, ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b", "c"]
    assert_array_equal(
        [line.get_ydata() for line in ax.lines], model.heights_[:, model.knot_columns_ == 1]
    )
    with pytest.raises(ValueError, match="LogisticRegression has no curves"):
        plot.curve(sx.LogisticRegression().fit(X, y > 0), 0)
