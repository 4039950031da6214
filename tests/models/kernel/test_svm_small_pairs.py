"""Small pairs solved together, against the same pairs solved one by one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from separatrix import SVC, verify
from separatrix._models.kernel.svc import one_vs_one, small_pairs
from tests.helpers import blobs, sparse_blobs


@pytest.mark.parametrize("make", [blobs, sparse_blobs])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
def test_large_and_hard_pairs_are_left_to_the_general_solver(monkeypatch, kernel, make):
    X, y = make(720, 12, 10)
    y = np.where(y < 5, 0, np.where(y > 8, 9, y))  # 300 rows, four of 60, and 180
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    alone, solve = [], one_vs_one.solve
    monkeypatch.setattr(one_vs_one, "solve", lambda *a: alone.append(len(a[1][0].p)) or solve(*a))
    monkeypatch.setattr(small_pairs, "_CALL_VALUES", 2**14)  # several calls for a class
    settings = {"kernel": kernel, "C": 0.5, "tol": 1e-6, "decision_function_shape": "ovo"}
    together = SVC(gamma=0.05, **settings).fit(X, y, weights)
    assert sorted(alone)[-5:] == [360] * 4 + [480]
    # With nearly empty rows this kernel is almost singular, and SMO alone does not settle it.
    assert (len(alone) > 5) == (kernel == "poly" and make is sparse_blobs)
    assert verify(together, X, y, weights).status == "optimal"

    monkeypatch.setattr(small_pairs, "_SMALL", 0)
    apart = SVC(gamma=0.05, **settings).fit(X, y, weights)
    assert_allclose(together.decision_function(X), apart.decision_function(X), atol=1e-4)


def test_a_gap_lost_in_rounding_claims_nothing():
    X, y = blobs(60, 2)
    with pytest.warns(ConvergenceWarning):
        model = SVC(kernel="poly").fit(16 * X + 1e9, y)
    # Zero weights cost 60, so the optimum is no more than that.
    for found in (model.certificate_, verify(model, 16 * X + 1e9, y)):
        assert found.gap >= 1 - 60 / found.objective
