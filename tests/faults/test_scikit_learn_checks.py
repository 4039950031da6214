"""scikit-learn's own checks, on every estimator."""

import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import parametrize_with_checks

import separatrix as sx
from separatrix._models.inputs import check_features
from tests.faults.estimators import ESTIMATORS, quietly
from tests.helpers import dense


class Rescaling:
    """The checks use any real numbers. This maps those of the first fit onto [0, 1]."""

    def _checked(self, X, fitting, learning=False):
        X = dense(check_features(self, X, fitting=fitting, dtype=(np.float64, np.float32)))
        if fitting:
            self._low, self._range = X.min(), np.ptp(X) or 1
        return ((X - self._low) / self._range).clip(0, 1).astype(X.dtype)


class RescalingRBM(Rescaling, sx.BernoulliRBM):
    pass


class RescalingRBMClassifier(Rescaling, sx.RBMClassifier):
    pass


class RescalingBoltzmannClassifier(Rescaling, sx.BoltzmannClassifier):
    pass


def for_any_numbers(estimator):
    kinds = (kind for kind in Rescaling.__subclasses__() if issubclass(kind, type(estimator)))
    return next(kinds, type(estimator))(**estimator.get_params())


def expected_failures(estimator):
    """The checks' rows fit in one batch of a network, so networks are not among these."""
    settings = estimator.get_params()
    if settings.get("solver") != "incremental" and settings.get("method", "exact") == "exact":
        return {}
    reason = "A repeated row changes the order of the random steps, and so where they end."
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, reason)


CHECKS = parametrize_with_checks(
    [*map(for_any_numbers, ESTIMATORS.values()), sx.SVC(kernel="precomputed")],
    expected_failed_checks=expected_failures,
)


# scikit-learn 1.7 gives a generator, which pytest no longer takes.
@quietly
@pytest.mark.parametrize(CHECKS.args[0], list(CHECKS.args[1]), **CHECKS.kwargs)
def test_scikit_learn_check(estimator, check):
    if getattr(estimator, "kernel", None) == "poly":
        # Some checks centre their rows on 100, where a cubic kernel leaves too few digits.
        warnings.filterwarnings("ignore", "SVC can get no closer in float64")
    check(estimator)


def test_the_list_has_every_public_estimator():
    public = [getattr(sx, name) for name in sx.__all__]
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)}
    assert kinds - {sx.AutoClassifier, sx.AutoRegressor} == set(map(type, ESTIMATORS.values()))
