"""Model files, `verify` and limits, for all three Boltzmann estimators."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from separatrix import (
    BernoulliRBM,
    BoltzmannClassifier,
    DataError,
    DataWarning,
    ModelFileError,
    RBMClassifier,
    load,
    save,
    verify,
)
from separatrix._core.errors import ParameterError
from tests.models.boltzmann.reference import noisy_patterns


@pytest.fixture(
    params=[
        BernoulliRBM(4),
        BernoulliRBM(4, method="cd", batch_size=7),
        BernoulliRBM(4, method="exact"),
        RBMClassifier(4),
        RBMClassifier(4, method="exact"),
        BoltzmannClassifier(3),
        BoltzmannClassifier(11, method="pcd"),
    ],
    ids=repr,
)
def model(request):
    return clone(request.param).set_params(n_iter=3, random_state=0)


def output(model, X):
    return model.transform(X) if isinstance(model, BernoulliRBM) else model.predict_proba(X)


def test_a_model_survives_saving_and_loading(model, tmp_path):
    X, y = noisy_patterns()
    save(model.fit(X, y), tmp_path / "model.sepx")
    loaded = load(tmp_path / "model.sepx")
    assert vars(loaded).keys() == vars(model).keys()
    assert_allclose(output(loaded, X), output(model, X), atol=1e-14)
    assert_array_equal(loaded._history, model._history)
    assert model._history[-1, 0] == model.certificate_.iterations == 3
    assert loaded.certificate_ == model.certificate_
    assert type(model.certificate_.objective) is type(model.certificate_.residual) is float
    found = verify(loaded, X[::-1], y[::-1])
    assert found.status == model.certificate_.status == "trained"
    assert found.objective == pytest.approx(model.certificate_.objective, rel=1e-12)
    if hasattr(model, "partial_fit"):
        assert_array_equal(loaded.partial_fit(X).components_, model.partial_fit(X).components_)


def test_verify_fails_any_altered_array_and_other_data(model):
    X, y = noisy_patterns()
    model.fit(X, y)
    assert verify(model, X[1:], y[1:]).status == "stopped"
    ignored = {"h_samples_", "classes_", "_history"}
    if hasattr(model, "classes_") and model.method == "pcd":
        ignored.add("intercept_visible_")  # It cancels in p(y | x).
    for name in {name for name, value in vars(model).items() if np.ndim(value)} - ignored:
        for change in (0.01, np.nan):
            altered = copy.deepcopy(model)
            getattr(altered, name)[..., -1] += change
            assert verify(altered, X, y).status == "stopped", name


def test_the_seed_alone_decides_the_model(model):
    X, y = noisy_patterns()
    expected = clone(model).fit(X, y).components_
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    frozen = np.asfortranarray(X)
    frozen.flags.writeable = False
    for layout in (wide, sparse.csc_matrix(X), frozen, pd.DataFrame(X), X > 0):
        assert_allclose(clone(model).fit(layout, y).components_, expected, rtol=0, atol=1e-12)
    assert_array_equal(model.set_params(n_jobs=2).fit(X, y).components_, expected)
    assert not np.allclose(model.set_params(random_state=1).fit(X, y).components_, expected)


def test_float32_input_gives_one_model_in_any_layout(model):
    X, y = noisy_patterns(1000)
    X = (X * np.random.default_rng(0).random(X.shape)).astype(np.float32)
    expected = clone(model).fit(sparse.csr_array(X), y).components_
    assert_allclose(model.fit(X, y).components_, expected, rtol=0, atol=1e-12)


def test_a_row_without_weight_is_as_if_absent(model):
    X, y = noisy_patterns()
    weighted = clone(model).fit(X, y, sample_weight=np.arange(120) < 100)
    assert_allclose(weighted.components_, model.fit(X[:100], y[:100]).components_, atol=1e-6)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_unscaled_pixels(model, layout):
    X, y = noisy_patterns()
    row, column = np.argwhere(X)[0]
    with pytest.raises(DataError, match=f"255 at row {row}, column {column} .*MinMaxScaler"):
        model.fit(layout(255 * X), y)
    with pytest.raises(DataError, match="holds -1 at"):
        model.fit(layout(-X), y)
    model.fit(layout(X * (1 + 1e-7)), y)
    pixels = layout(255 * X)
    with pytest.warns(DataWarning, match="clipped"):
        assert_allclose(output(model, pixels), output(model, X), atol=1e-14)
    assert pixels.max() == 255


@pytest.mark.parametrize("value", [0.0, 1e-150, 1.0])
def test_equal_rows_with_opposite_labels(model, value):
    X, y = np.full((2, 5), value), [0, 1]
    model.set_params(n_iter=50).fit(X, y)
    assert verify(model, X, y).status == model.certificate_.status != "stopped"
    if isinstance(model, BernoulliRBM):
        assert model.log_likelihood(X).min() > -1
    else:
        assert_allclose(model.predict_proba(X), 0.5, atol=0.05)


def test_the_time_limit(model):
    X, y = noisy_patterns()
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=1e-9).fit(X, y)
    assert model.certificate_.status == verify(model, X, y).status == "stopped"


@pytest.mark.parametrize("kind", [BernoulliRBM, RBMClassifier, BoltzmannClassifier])
def test_overflow_and_lack_of_memory_are_errors(kind):
    X, y = noisy_patterns(columns=20)
    with pytest.raises(ParameterError, match="learning_rate"):
        kind(4, learning_rate=1e308, n_iter=3).fit(X, y)
    with pytest.raises(DataError, match="memory"):
        kind(10**10).fit(X, y)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (BernoulliRBM, "components_", np.zeros((3, 5))),
        (BernoulliRBM, "components_", sparse.csr_array((3, 6))),
        (BernoulliRBM, "h_samples_", np.zeros((0, 3))),
        (BernoulliRBM, "random_state_", 0),
        (RBMClassifier, "label_components_", np.zeros((3, 2))),
        (RBMClassifier, "intercept_label_", np.full(3, np.nan)),
        (BoltzmannClassifier, "visible_couplings_", np.zeros((8, 8))),
        (BoltzmannClassifier, "hidden_couplings_", np.tri(3, k=-1)),
    ],
)
def test_a_wrong_field_is_refused(kind, name, value, tmp_path):
    model = kind(3, n_iter=1).fit(*noisy_patterns())
    setattr(model, name, value)
    with pytest.raises(ModelFileError):
        save(model, tmp_path / "model.sepx")


def test_numpy_and_compiled_predictions_agree(model, monkeypatch):
    X, y = noisy_patterns()
    expected = output(model.fit(X, y), X)
    monkeypatch.setattr("separatrix._models.boltzmann.model._MAX_NUMPY_UNITS", 0)
    assert_allclose(output(model, X), expected, rtol=0, atol=1e-14)
