"""`verify`, `save` and `load` for `LogisticRegression` and `LinearSVC`."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone

from separatrix import DataError, LinearSVC, LogisticRegression, ModelFileError, load, save, verify
from tests.helpers import blobs
from tests.models.linear.helpers import fit_quietly

MODELS = [
    LogisticRegression(),
    LogisticRegression(l1_ratio=1, class_weight={0: 3}),
    LogisticRegression(C=np.inf),
    LogisticRegression(firth=True),
    LinearSVC(),
    LinearSVC(penalty="l1", class_weight="balanced"),
    LinearSVC(loss="hinge"),
]


@pytest.fixture(params=[(m, k) for m in MODELS for k in (2, 3)], ids=repr)
def fitted(request):
    model, classes = request.param
    X, y = blobs(100, classes)
    return clone(model).fit(X + 50, y), X + 50, y


def test_a_loaded_model_is_whole(fitted, tmp_path):
    model, X, y = fitted
    save(model, tmp_path / "model.sepx")
    loaded = load(tmp_path / "model.sepx")
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert_array_equal(loaded._history, model._history)
    checked, solution = verify(loaded, X, y), model.certificate_
    assert checked.status == solution.status != "stopped"
    assert (checked.objective, checked.residual) == pytest.approx(
        (solution.objective, solution.residual), abs=1e-8
    )
    if hasattr(model, "summary"):
        assert str(loaded.summary()) == str(model.summary())


def test_an_altered_model_or_other_data_fails(fitted):
    model, X, y = fitted
    for name, change in (("coef_", 0.02), ("intercept_", 0.3)):
        altered = copy.deepcopy(model)
        getattr(altered, name).flat[0] += change
        assert verify(altered, X, y).status == "stopped"
    assert verify(model, X, np.roll(y, 1)).status == "stopped"
    assert verify(model, X, y, 1 + 3 * (y == 0)).status == "stopped"
    assert verify(model.set_params(fit_intercept=False), X, y).status == "stopped"


def test_forged_dual_variables_cannot_vouch_for_a_worse_model():
    X, y = blobs(100, 2)
    for model in (LogisticRegression(C=np.inf).fit(X, y), LinearSVC(loss="hinge").fit(X, y)):
        best = model.certificate_.objective
        model.coef_ *= 1.5
        for factor in (-1, 0, 1.5, 1e9):
            forged = copy.deepcopy(model)
            getattr(forged, "_dual" if hasattr(model, "_dual") else "_multipliers").__imul__(factor)
            checked = verify(forged, X, y)
            assert checked.gap >= 1 - best / checked.objective - 1e-9 > 1e-3


def nearly_equal_columns(unit, seed=0):
    """Return two large columns whose small difference tells the classes apart."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, 400))
    return np.column_stack([unit * a, unit * a + b]), 2 * b + rng.logistic(size=400) > 0


@pytest.mark.parametrize("model", [LogisticRegression(l1_ratio=1), MODELS[5]], ids=repr)
def test_a_model_that_misses_a_small_difference_of_columns_fails(model):
    X, y = nearly_equal_columns(1e10)
    blind = fit_quietly(clone(model), X[:, [0, 0]], y)
    assert verify(blind, X[:, [0, 0]], y).status == "optimal"
    assert verify(blind, X, y).status == "stopped"


@pytest.mark.parametrize("model", [MODELS[0], MODELS[1], MODELS[2], MODELS[4]], ids=repr)
def test_a_model_that_finds_it_passes(model):
    model = clone(model)
    for seed in range(10):
        X, y = nearly_equal_columns(1e6, seed)
        assert verify(model.fit(X, y), X, y).status == model.certificate_.status == "optimal"


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (LogisticRegression(l1_ratio=1), lambda margin: np.logaddexp(0, -margin)),
        (LinearSVC(penalty="l1"), lambda margin: np.maximum(1 - margin, 0) ** 2),
    ],
    ids=["logistic", "svm"],
)
def test_an_l1_fit_proves_its_use_of_a_small_difference(model, loss, seed):
    unit = 3e6
    X, y = nearly_equal_columns(unit, seed)
    Z = np.column_stack([X[:, 0] / unit, X[:, 1] - X[:, 0], np.ones(len(X))])

    def objective(v):  # The weights are v₀ / unit − v₁ < 0 and v₁ > 0.
        return loss(np.where(y, 1, -1) * (Z @ v)).sum() + 2 * v[1] - v[0] / unit

    found = clone(model).fit(X, y).certificate_
    assert found.status == "optimal"
    assert found.objective == pytest.approx(minimize(objective, [0, 1, 0]).fun, rel=model.tol)


def test_a_weight_on_an_empty_column_counts():
    X, y = blobs(100, 2)
    X = sparse.hstack([sparse.csr_array(X), sparse.csr_array((100, 30))], "csr")
    model = LinearSVC().fit(X, y)
    model.coef_[0, -1] = 1
    assert verify(model, X, y).objective == pytest.approx(model.certificate_.objective + 0.5)
    with pytest.raises(DataError, match="fitted on 100 rows"):
        verify(model, X[:50], y[:50])


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (MODELS[2], "_dual"),
        (MODELS[2], "_errors"),
        (MODELS[0], "_centre"),
        (MODELS[4], "_multipliers"),
    ],
)
def test_a_field_of_the_wrong_shape_is_refused(model, name, tmp_path):
    model = clone(model).fit(*blobs())
    setattr(model, name, getattr(model, name)[1:])
    with pytest.raises(ModelFileError):
        save(model, tmp_path / "model.sepx")
