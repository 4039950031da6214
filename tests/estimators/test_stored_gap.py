"""A fit's certificate is about the weights as they are stored."""

import numpy as np
import pytest

from separatrix import LinearSVC, verify
from tests.helpers import blobs


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(8))
def test_a_large_c_magnifies_the_rounding_of_the_intercept(seed):
    X = blobs(60, 2, 25, seed=seed)[0]
    X, y = X + 100, X[:, 0] > np.median(X[:, 0])
    model = LinearSVC(loss="hinge", C=1e6, tol=1e-8).fit(X, y)
    assert model.certificate_.status == "stopped" or verify(model, X, y).status == "optimal"
