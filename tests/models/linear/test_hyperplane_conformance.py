"""The model file and the time limit, for the perceptron and the linear regressors."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from separatrix import (
    DropoutRegressor,
    MinimumNormRegressor,
    ModelFileError,
    Perceptron,
    load,
    save,
    verify,
)
from tests.helpers import blobs

ESTIMATORS = [
    Perceptron(max_iter=30),
    Perceptron(solver="lp"),
    MinimumNormRegressor(),
    MinimumNormRegressor(solver="incremental", fit_intercept=True),
    DropoutRegressor(),
    DropoutRegressor(solver="incremental", tol=1e-3),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_loaded_model_is_whole(estimator, tmp_path):
    X, y = blobs()
    X.flags.writeable = False
    model = clone(estimator).fit(np.asfortranarray(X), y)
    save(model, tmp_path / "model.sepx")
    loaded = load(tmp_path / "model.sepx")
    assert vars(loaded).keys() == vars(model).keys()
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert np.array_equal(loaded._history, model._history)
    assert loaded.certificate_ == model.certificate_
    found = verify(loaded, X, y)
    assert found.status == model.certificate_.status
    assert found.objective == pytest.approx(model.certificate_.objective)
    assert type(model.certificate_.objective) is type(model.certificate_.residual) is float
    if hasattr(model, "partial_fit"):
        assert np.array_equal(loaded.partial_fit(X, y).coef_, model.partial_fit(X, y).coef_)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Perceptron, "coef_", np.zeros((3, 5))),
        (Perceptron, "_moments", np.zeros((1, 4))),
        (Perceptron, "_multipliers", np.zeros((3, 90))),
        (Perceptron, "t_", -1.0),
        (MinimumNormRegressor, "_multipliers", np.full(90, np.nan)),
        (DropoutRegressor, "intercept_", "one"),
        (DropoutRegressor, "_history", np.zeros((1, 3))),
    ],
)
def test_a_wrong_field_is_refused(kind, name, value, tmp_path):
    model = kind(max_iter=5).fit(*blobs())
    setattr(model, name, value)
    with pytest.raises(ModelFileError):
        save(model, tmp_path / "model.sepx")


@pytest.mark.parametrize("kind", [MinimumNormRegressor, DropoutRegressor])
def test_the_regressors_heed_the_time_limit(kind):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = kind(solver="incremental", tol=1e-300, max_time=1e-9).fit(*blobs())
    assert (model.n_iter_, model.certificate_.status) == (1, "stopped")
