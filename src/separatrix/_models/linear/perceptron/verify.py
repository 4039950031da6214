"""The certificate of a `Perceptron`, from its fitted attributes and the data alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._models.inputs import check_features, check_weights, encode_known
from separatrix._models.linear.perceptron.estimator import Perceptron
from separatrix._models.linear.perceptron.loss import HingeLoss
from separatrix._models.regression_inputs import check_row_count


def verify_perceptron(model: Perceptron, X: Any, y: Any, sample_weight: Any) -> list[Certificate]:
    """Return one certificate for each row of `coef_`."""
    X = check_features(model, X, fitting=False)
    n, coef = X.shape[0], model._dense_coef
    codes = encode_known(y, n, model.classes_)
    weights = check_weights(check_weights(sample_weight, n) * model._class_weight[codes], n)
    rows = np.flatnonzero(weights)
    loss = HingeLoss(X[rows], weights[rows], bool(model.fit_intercept))
    if model._multipliers is not None:
        check_row_count(model._multipliers.shape[1], n)

    parts = []
    for c, (a, b) in enumerate(zip(coef, model.intercept_, strict=True)):
        signs = np.where(codes[rows] == (1 if len(coef) == 1 else c), 1.0, -1.0)
        if model._multipliers is not None:
            alpha = model._multipliers[[c]].toarray()[0, rows]
            part = loss.with_bound(signs, a, b, alpha, model._gap_tol)
        else:
            # A loss above zero refutes a status of "optimal", but not one of "trained".
            trained = model.certificate_.status == "trained"
            part = loss.without_bound(signs, a, b, "trained" if trained else "stopped")
        allowed = model.fit_intercept or b == 0 or signs.max() < 0
        valid = allowed and np.isfinite(part.objective)
        parts.append(part if valid else replace(part, status="stopped"))
    return parts
