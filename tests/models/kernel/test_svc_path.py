"""Scores along a path of C against separate, certified fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from separatrix import SVC
from separatrix._models.kernel.svc.path import scores_on_C_path
from tests.helpers import blobs, sparse_blobs


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
@pytest.mark.parametrize(
    ("make", "rows", "classes"), [(blobs, 90, 3), (blobs, 2400, 2), (sparse_blobs, 700, 4)]
)
def test_a_path_gives_the_scores_of_separate_fits(make, rows, classes, kernel):
    X, y = make(rows, classes, 12)
    X[1::3], y[1::3] = X[::3][: len(X[1::3])], y[::3][: len(y[1::3])]  # duplicate rows
    y, weights = y[::-1] + 1, np.random.default_rng(0).integers(0, 3, rows)
    X, X_test, Cs = X[::-1], make(50, classes, 12, seed=1)[0], [0.03, 0.1, 1, 30]
    svc = SVC(kernel=kernel, gamma=0.05, coef0=1, tol=1e-5)
    path, labels = scores_on_C_path(svc, Cs, (X, y, weights), X_test)
    for C, found in zip(Cs, path, strict=True):
        fitted = svc.set_params(C=C).fit(X, y, weights)
        assert_allclose(
            found[:, np.argsort(labels)], fitted._model.shifted_logits(X_test), atol=2e-3
        )
