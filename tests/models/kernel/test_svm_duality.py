"""The gap, summed without cancellation, against primal minus dual."""

import numpy as np
import pytest

from separatrix._models.kernel.smo.duality import Duality, certify
from separatrix._models.kernel.svc.problems import measure_margin
from tests.helpers import blobs, svm_values


def feasible_point(distance=1.5):
    X, y = blobs(30, 2, distance=distance)
    signs, alpha = 2.0 * y - 1, np.random.default_rng(0).random(30)
    return X, signs, 0.2 * signs * alpha / np.bincount(y, alpha)[y]


def test_soft_margin():
    X, signs, beta = feasible_point()
    K, C = X @ X.T, np.linspace(0.1, 0.2, 30)
    lower, upper = svm_values(K, signs, C, beta, 0.3)
    found = measure_margin(signs, C, beta, K @ beta - signs, 0.3, -1.0, 0.0)
    assert found[:3] == pytest.approx((upper, lower, (upper - lower) / upper), rel=1e-12)


def test_weights_that_are_stored_apart_from_the_multipliers():
    X, signs, beta = feasible_point()
    C, a = np.full(30, 0.1), X.T @ beta + 0.1
    lower = svm_values(X @ X.T, signs, C, beta, 0).lower
    upper = a @ a / 2 + C @ np.maximum(0, 1 - signs * (X @ a + 0.3))
    found = measure_margin(signs, C, beta, X @ a - signs, 0.3, a @ a, 4 * 0.1**2 / 2)
    assert found[:3] == pytest.approx((upper, lower, (upper - lower) / upper), rel=1e-12)


def test_hard_margin():
    # a = 0.5 gives margins of ½, so the feasible point is a = 1; the dual is 0.5 − 0.125.
    signs = np.array([-1.0, 1.0])
    found = measure_margin(signs, None, signs / 4, -signs / 2, 0.0, -1.0, 0.0)
    assert found == pytest.approx((0.5, 0.375, 0.25, 1.0, 0.25))
    wrong_side = measure_margin(signs, None, signs / 4, -signs / 2, 0.75, -1.0, 0.0)
    assert (wrong_side.objective, wrong_side.gap) == (np.inf, 1)


@pytest.mark.parametrize(
    ("gap", "residual", "convex", "status"),
    [
        (1e-4, 1e-4, True, "optimal"),
        (1e-2, 1e-4, True, "stopped"),
        (1e-4, 1e-2, True, "stopped"),
        (1e-2, 1e-4, False, "stationary"),
        (1e-4, 1e-2, False, "stopped"),
        (np.nan, 0, True, "stopped"),
        (0, np.nan, True, "stopped"),
    ],
)
def test_a_claim_needs_every_condition(gap, residual, convex, status):
    assert certify(Duality(1, 1, gap, residual, 1), convex, 1e-3).status == status
