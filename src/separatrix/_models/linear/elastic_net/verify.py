"""The certificate of a lasso or an elastic net, from its coefficients and the data alone."""

from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._models.linear.elastic_net.duality import certify
from separatrix._models.linear.elastic_net.estimator import L1Regressor
from separatrix._models.linear.squared_loss import SquaredLoss
from separatrix._models.regression_inputs import check_X_y
from separatrix._runtime.monitor import Monitor


def verify_elastic_net(
    model: L1Regressor[Any], X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    """Return a certificate for each target."""
    data = check_X_y(model, X, y, sample_weight, fitting=False, multi_output=True)
    coef, intercept = model._parameters_for(data.y)
    with np.errstate(all="ignore"):
        loss = SquaredLoss(data, bool(model.fit_intercept), 1, Monitor())
        return certify(loss, [model._penalty] * len(coef), coef, intercept, float(model.tol))
