"""A fit's certificate is about the weights as they are stored."""

import numpy as np
import pytest

from separatrix import LinearSVC, verify
from tests.helpers import blobs


@pytest.mark.parametrize(("C", "tol"), [(1e6, 1e-8), (1e9, 1e-4)])
@pytest.mark.parametrize("seed", range(4))
def test_a_large_c_magnifies_the_rounding_of_the_intercept(seed, C, tol):
    X = blobs(60, 2, 25, seed=seed)[0]
    X, y = X + 100, X[:, 0] > np.median(X[:, 0])
    model = LinearSVC(loss="hinge", C=C, tol=tol).fit(X, y)
    assert model.certificate_.status == verify(model, X, y).status == "optimal"
    assert 1 <= (np.where(y, 1, -1) * model.decision_function(X)).min() <= 1 + tol
