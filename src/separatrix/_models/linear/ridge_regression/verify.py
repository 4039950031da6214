"""The certificate of a ridge regression, from its coefficients and the data alone."""

from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._models.linear.ridge_regression.blocks import read_rows


def verify_ridge(model: Any, X: Any, y: Any, sample_weight: Any) -> list[Certificate]:
    """Check a `Ridge`, or the last fit of a `RidgeCV`."""
    with np.errstate(all="ignore"):
        data = read_rows(model, X, y, sample_weight, fitting=False)
        coef, intercept = model._parameters_for(data.y)
        certificates: list[Certificate] = model._problem(data).certify(coef, intercept)
    return certificates
