"""The certificate of a `LeastSquaresClassifier`, from its weights and the data alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from separatrix._certificate import Certificate
from separatrix._estimators.inputs import check_features, check_weights, encode_known
from separatrix._estimators.least_squares import LeastSquaresClassifier, indicator_targets
from separatrix._solvers.ridge import certify_ridge


def verify_least_squares(
    model: LeastSquaresClassifier, X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    """Return one certificate, for all the classes together."""
    X = check_features(model, X, fitting=False)
    n, d = X.shape
    targets, share = indicator_targets(encode_known(y, n, model.classes_), len(model.classes_))
    weights, penalties = check_weights(sample_weight, n), np.full(d, float(model.alpha))
    found = certify_ridge(X, targets, weights, penalties, True, model.coef_, model.intercept_)
    return [replace(found, objective=share * found.objective)]
