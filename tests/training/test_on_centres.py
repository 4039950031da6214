"""A large RBF basis is fitted without its features, and must give what those features give."""

import warnings

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import separatrix
from separatrix._training import candidate, on_centres


@pytest.fixture(autouse=True)
def always_large(monkeypatch):
    monkeypatch.setattr(candidate, "_LARGE_RBF", 0)
    monkeypatch.setattr(on_centres, "_LARGE_LOGISTIC", 0)


def table(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, len(X))
    # The classes are unequal, so that the intercept matters.
    y = np.array([*"abc"])[np.digitize(signal, [1.2, 2][: classes - 1])] if classes else signal
    return pl.DataFrame(X, orient="row").with_columns(y=y, w=rng.uniform(0.5, 2, len(X)))


@pytest.mark.parametrize(
    ("model", "classes", "params"),
    [
        ("ridge", 0, {"alpha": 0.1, "tol": 1e-9}),
        ("least-squares", 2, {"alpha": 0.01}),
        ("least-squares", 3, {"alpha": 0.1}),
        ("logistic", 2, {"C": 30.0, "tol": 1e-7}),
        ("logistic", 3, {"C": 3.0, "tol": 1e-7, "class_weight": "balanced"}),
    ],
)
def test_it_is_the_fit_on_the_features(model, classes, params, tmp_path, monkeypatch):
    monkeypatch.delattr(candidate.Basis, "fit")
    data, given = table(classes), {"basis": "rbf:40", "params": {**params, "gamma": 0.3}}
    separatrix.save(separatrix.train(data, "y", model=model, weight="w", **given), tmp_path / "m")
    loaded = separatrix.load(tmp_path / "m")
    ((pipeline, X, y, weights),) = loaded._training_problems(data)
    features, claim = pipeline[0].transform(X), pipeline[-1].certificate_
    np.testing.assert_array_equal(X[pipeline[0].component_indices_], pipeline[0].components_)
    direct = clone(pipeline[-1]).fit(features, y, sample_weight=weights)
    excess = claim.objective / direct.certificate_.objective - 1
    assert claim.status == "optimal"
    assert -direct.certificate_.gap - 1e-9 <= excess <= claim.gap + 1e-9
    scores = loaded._parts.predictor.model.scores(X)
    np.testing.assert_allclose(scores, direct._model.scores(features), atol=0.01)
    checked = separatrix.verify(loaded, data)
    assert (checked.status, checked.objective) == ("optimal", pytest.approx(claim.objective, 1e-8))


def test_an_l1_penalty_still_gets_the_features():
    params = {"l1_ratio": 1.0, "C": 0.1}
    model = separatrix.train(table(2), "y", model="logistic", basis="rbf:40", params=params)
    assert (model.estimator_[-1].coef_ == 0).mean() > 0.5


@pytest.mark.parametrize("params", [{"alpha": 1e-14, "tol": 1e-6}, {"tol": 0}])
def test_extreme_settings_do_as_well_as_on_the_features(params, monkeypatch):
    def status():
        given = {"basis": "rbf:200", "params": params, "tune": False, "seed": 2**32 - 1}
        return separatrix.train(
            table(0), "y", model="ridge", holdout=0, **given
        ).certificate_.status

    with warnings.catch_warnings(action="ignore"):
        found = status()
        monkeypatch.undo()
        assert found == status()
