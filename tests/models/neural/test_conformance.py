"""scikit-learn's results, the model file and `verify`, for the networks."""

import inspect
from dataclasses import replace

import numpy as np
import pytest
from sklearn import neural_network
from sklearn.base import clone

from separatrix import MLPClassifier, MLPRegressor, ModelFileError, load, save, verify
from tests.helpers import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SMOOTH = {"hidden_layer_sizes": 3, "activation": "tanh", "alpha": 1.0, "random_state": 0}


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_the_arguments_and_defaults_are_scikit_learns(kind):
    theirs = list(inspect.signature(getattr(neural_network, kind.__name__)).parameters.values())
    ours = list(inspect.signature(kind).parameters.values())[: len(theirs)]
    assert [(p.name, p.default, p.kind) for p in ours] == [
        (p.name, p.default, p.kind) for p in theirs
    ]


@pytest.mark.parametrize("target", ["two", "three", "multilabel", "real", "counts"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "sgd", "activation": "tanh", "learning_rate": "invscaling"},
        {"solver": "sgd", "activation": "logistic", "nesterovs_momentum": False},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 10.0, "n_iter_no_change": 1},
    ],
    ids=str,
)
def test_the_same_seed_gives_scikit_learns_weights(target, options):
    X, y = blobs()
    several = np.column_stack([y == 0, X[:, 0] > 0]).astype(int)
    y = {"two": y == 1, "three": y, "multilabel": several, "real": X[:, :2], "counts": y}[target]
    kind = MLPRegressor if target in ("real", "counts") else MLPClassifier
    options = {
        "hidden_layer_sizes": (6, 5),
        "batch_size": 32,
        "max_iter": 20,
        "alpha": 0.1,
        **options,
    }
    options |= {"loss": "poisson"} if target == "counts" else {}
    ours = kind(random_state=1, **options).fit(X, y)
    theirs = getattr(neural_network, kind.__name__)(random_state=1, **options).fit(X, y)
    for a, b in zip(
        ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True
    ):
        np.testing.assert_allclose(a, b, atol=1e-10)
    for name in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_"):
        assert getattr(ours, name) == getattr(theirs, name)
    for method in {"predict", "predict_proba"} & set(dir(theirs)):
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    assert {name for name in vars(theirs) if name.endswith("_")} <= set(vars(ours))


MODELS = [
    MLPClassifier(
        (6, 5), max_iter=5, dropout=0.2, max_norm=0.8, class_weight={0: 2}, random_state=0
    ),
    MLPClassifier(6, solver="sgd", loss="hinge", early_stopping=True, max_iter=5, random_state=0),
    MLPClassifier(solver="newton", **SMOOTH),
    MLPRegressor(solver="lbfgs", max_iter=2000, **SMOOTH),
    MLPRegressor("poisson", 4, max_iter=5, random_state=0),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("estimator", MODELS, ids=range(len(MODELS)))
def test_a_model_survives_saving_and_an_altered_one_fails_verify(estimator, dtype, tmp_path):
    X, y = blobs()
    X, weights = X.astype(dtype), np.arange(len(y)) % 3
    model = clone(estimator).fit(X, y, weights)
    assert model.coefs_[0].dtype == dtype
    assert model.certificate_.status in ("trained", "stationary")
    assert type(model.certificate_.objective) is type(model.certificate_.residual) is float
    save(model, tmp_path / "model.sepx")
    loaded = load(tmp_path / "model.sepx")
    assert vars(loaded).keys() == vars(model).keys()
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert loaded._history.shape == (model.n_iter_, 2)
    found = verify(loaded, X, y, weights)
    assert found.status == model.certificate_.status
    assert found.objective == pytest.approx(model.certificate_.objective, rel=1e-5)
    assert verify(loaded, X, y).status == "stopped"
    if hasattr(model, "partial_fit"):
        for each in (loaded, model):
            each.set_params(early_stopping=False).partial_fit(X, y, weights)
        assert np.array_equal(loaded.coefs_[0], model.coefs_[0])
    loaded.intercepts_[-1][0] += 0.2
    assert verify(loaded, X, y, weights).status == "stopped"


def test_verify_checks_the_gradient_and_the_max_norm():
    X, y = blobs()
    model = MLPClassifier(5, max_iter=3, random_state=0).fit(X, y)
    assert verify(model.set_params(max_norm=0.1), X, y).status == "stopped"
    model.certificate_ = replace(model.certificate_, status="stationary")
    assert verify(model.set_params(max_norm=None), X, y).status == "stopped"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("coefs_", [np.zeros((4, 5)), np.zeros((6, 3))]),
        ("coefs_", [np.zeros((4, 5)), np.full((5, 3), np.nan)]),
        ("intercepts_", [np.zeros(5)]),
        ("classes_", np.arange(4)),
        ("t_", -1),
        ("loss_curve_", ["low"]),
        ("activation", "cosine"),
        ("moments", np.zeros((2, 3))),
        ("steps", -1),
    ],
)
def test_a_wrong_field_is_refused(name, value, tmp_path):
    model = MLPClassifier(5, max_iter=1).fit(*blobs())
    setattr(model if hasattr(model, name) else model._optimiser, name, value)
    with pytest.raises(ModelFileError):
        save(model, tmp_path / "model.sepx")
