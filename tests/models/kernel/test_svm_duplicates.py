"""Equal rows are merged inside the solver, and nothing outside can tell."""

import numpy as np
import pytest
from scipy import sparse

from separatrix import SVC, verify
from separatrix._models.kernel.svc.duplicates import MergedRows
from tests.helpers import sparse_blobs


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_repeats_give_the_model_that_their_weights_give(layout, kernel):
    X, y = sparse_blobs(300)
    rng = np.random.default_rng(0)
    rows, weights = np.append(np.arange(300), rng.integers(300, size=2000)), rng.random(2300)
    model = SVC(kernel=kernel, C=0.1, tol=1e-7).fit(layout(X[rows]), y[rows], weights)
    merged = SVC(kernel=kernel, C=0.1, tol=1e-7).fit(X, y, np.bincount(rows, weights))
    np.testing.assert_allclose(model.decision_function(X), merged.decision_function(X), atol=1e-5)
    assert verify(model, layout(X[rows]), y[rows], weights).status == "optimal"


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_rows_that_only_round_alike_or_differ_in_class_stay_apart(layout):
    X = np.column_stack([np.full(3000, 1e30), np.arange(3000) >= 2999])
    merged = MergedRows(layout(X), [np.arange(1000), np.arange(1000, 3000)], np.ones(3000), True)
    assert [rows.tolist() for rows in merged.members] == [[0], [1000, 2999]]
    assert merged.C[[0, 1000, 2999]].tolist() == [1000, 1999, 1]
