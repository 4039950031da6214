"""Changes to the input that must not change the model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from separatrix import SVC
from tests.helpers import blobs, dense, sparse_blobs


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_weights_equal_repeated_rows(kernel, layout, class_weight):
    X, y = sparse_blobs(75)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    weighted = SVC(kernel=kernel, class_weight=class_weight).fit(layout(X), y, counts)
    repeated = SVC(kernel=kernel, class_weight=class_weight).fit(layout(X[rows]), y[rows])
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-7)
    assert weighted.certificate_.objective == pytest.approx(repeated.certificate_.objective)
    assert counts[weighted.support_].all()


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("absent", [[0], [1], [3], [0, 2]], ids=str)
def test_classes_of_zero_weight_are_as_if_dropped(absent, kernel, layout):
    X, y = blobs(80, 4)
    kept, present = ~np.isin(y, absent), np.delete(np.arange(4), absent)
    arguments = {"kernel": kernel, "gamma": 0.3, "probability": True, "random_state": 0}
    dropped = SVC(**arguments).fit(X[kept], y[kept])
    by_row = SVC(**arguments).fit(layout(X), y, sample_weight=kept)
    by_class = SVC(**arguments, class_weight=dict.fromkeys(absent, 0)).fit(layout(X), y)
    for model in (by_row, by_class):
        assert_array_equal(model.predict(X), dropped.predict(X))
        assert_array_equal(model.decision_function(X).argmax(axis=1), dropped.predict(X))
        assert_allclose(model.predict_proba(X)[:, present], dropped.predict_proba(X), atol=1e-6)
        assert_array_equal(model.predict_proba(X)[:, absent], 0)
        assert_array_equal(model.n_support_[absent], 0)


@pytest.mark.parametrize("make", [blobs, sparse_blobs])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian"])
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_equals_dense(layout, kernel, make):
    X, y = make()
    from_dense, from_sparse = SVC(kernel=kernel).fit(X, y), SVC(kernel=kernel).fit(layout(X), y)
    expected = from_dense.decision_function(X)
    assert_allclose(from_sparse.decision_function(layout(X)), expected, atol=1e-7)
    assert_allclose(from_sparse.decision_function(X), expected, atol=1e-7)
    assert_allclose(from_dense.decision_function(layout(X)), expected, atol=1e-7)


@pytest.mark.parametrize(("unit", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e6), (86400, 1.7e9)])
def test_the_default_kernel_ignores_units_and_offset(unit, offset):
    X, y = blobs()
    moved = unit * X + offset
    expected = SVC().fit(X, y).decision_function(X)
    assert_allclose(SVC().fit(moved, y).decision_function(moved), expected, atol=1e-7)


def test_a_precomputed_kernel_is_not_modified():
    X, y = blobs()
    K = X @ X.T
    SVC(kernel="precomputed", C=1e4, probability=True).fit(K, y).predict_proba(K)
    assert_array_equal(K, X @ X.T)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, bool])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_narrow_types_are_widened(layout, dtype):
    X, y = sparse_blobs()
    narrow = layout(np.minimum(40 * abs(X), 127).astype(dtype))
    wide = dense(narrow).astype(float)
    expected = SVC().fit(wide, y).decision_function(wide)
    assert_allclose(SVC().fit(narrow, y).decision_function(narrow), expected, atol=1e-7)
