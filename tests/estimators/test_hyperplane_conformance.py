"""scikit-learn's checks, and the model file, for the perceptron and the linear regressors."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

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


def expected_failures(estimator):
    reason = "A repeated row changes the order of the random steps, and so where they end."
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, reason) if estimator.solver == "incremental" else {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_check(estimator, check):
    check(estimator)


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
        (Perceptron, "_dual", np.zeros((3, 90))),
        (Perceptron, "t_", -1.0),
        (MinimumNormRegressor, "_multipliers", np.full(90, np.nan)),
        (DropoutRegressor, "intercept_", "one"),
        (DropoutRegressor, "_history", np.zeros((1, 3))),
    ],
)
def test_a_wrong_field_is_refused(kind, name, value, tmp_path):
    model = kind(max_iter=5).fit(*blobs())
    setattr(model, name, value)
    save(model, tmp_path / "model.sepx")
    with pytest.raises(ModelFileError):
        load(tmp_path / "model.sepx")


@pytest.mark.parametrize("kind", [MinimumNormRegressor, DropoutRegressor])
def test_the_regressors_heed_the_time_limit(kind):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = kind(solver="incremental", tol=1e-300, max_time=1e-9).fit(*blobs())
    assert (model.n_iter_, model.certificate_.status) == (1, "stopped")
