"""Compiled kernel values against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from separatrix._math.exponential import decay
from separatrix._math.kernels import FeatureSpace, Kernel, is_convex_on, kernel_matrix
from separatrix._runtime.jit import jit
from tests.helpers import blobs, gram, sparse_blobs

NAMES = ["linear", "poly", "sigmoid", "rbf", "laplacian"]


def whole_matrix(space, rows):
    everyone = np.arange(len(rows.norms))
    return kernel_matrix(space.formula, rows, everyone, rows, everyone)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("make", [blobs, sparse_blobs])
@pytest.mark.parametrize("name", NAMES)
def test_values(name, make, layout):
    A, B = make(50)[0], make(101, seed=1)[0]
    A[3] = B[7] = 0
    space = FeatureSpace(Kernel(name, 0.2, 3, 0.7), layout(A))
    assert space.rows.is_sparse == (make is sparse_blobs)
    # Out of order and repeated; and not a whole number of vector lanes.
    ia, ib = np.array([9, 3, 3, 40, 0]), np.arange(2, 101)
    found = kernel_matrix(space.formula, space.rows, ia, space.embed(layout(B)), ib)
    if name == "linear":
        A, B = A - space.centre, B - space.centre
    expected = pairwise_kernels(A[ia], B[ib], name, filter_params=True, gamma=0.2, coef0=0.7)
    assert_allclose(found, expected, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("make", [blobs, sparse_blobs])
@pytest.mark.parametrize("name", ["rbf", "laplacian"])
def test_distant_clusters_lose_no_digits(name, make):
    X = make(40)[0]
    X[:10, 0] += 1e6
    space = FeatureSpace(Kernel(name, 0.25, 3, 0.0), X)
    assert_allclose(whole_matrix(space, space.rows), gram(X, X, name, 0.25), atol=1e-9)


@pytest.mark.parametrize("scale", [0.1, 1, 10])
@pytest.mark.parametrize("make", [blobs, sparse_blobs])
@pytest.mark.parametrize("name", NAMES)
def test_the_bounds_on_size_and_on_float32_error_hold(name, make, scale):
    space = FeatureSpace(Kernel(name, 0.05, 3, 0.7), scale * make(150, 3, 40)[0])
    exact, rough = whole_matrix(space, space.rows), whole_matrix(space, space.rows.to_float32())
    assert rough.dtype == np.float32
    assert np.all(abs(rough - exact).max(axis=1) <= space.float32_errors())
    assert np.all(abs(exact).max(axis=1) <= space.magnitudes() * (1 + 1e-12))


@jit
def decay_all(t, out):
    for k in range(len(t)):
        out[k] = decay(t[k])


@pytest.mark.parametrize(("dtype", "last"), [(np.float32, 69.9), (np.float64, 599.9)])
def test_the_exponential(dtype, last):
    t = np.concatenate([np.linspace(0, last, 20001), np.geomspace(1e-30, 1, 500)]).astype(dtype)
    found = np.empty_like(t)
    decay_all(t, found)
    assert_allclose(found, np.exp(-t.astype(np.longdouble)), rtol=2 * np.finfo(dtype).eps)
    assert found[0] == 1
    decay_all(np.array([last + 1, 1e30, np.inf], dtype), found)
    assert not found[:3].any()


def test_convexity_needs_curvature_only_where_the_multipliers_sum_to_zero():
    X, everyone = blobs(40)[0], np.arange(40)
    assert is_convex_on(X @ X.T, everyone)
    assert is_convex_on(X @ X.T - 100, everyone)
    assert not is_convex_on(X @ X.T - 1e-6 * np.eye(40), everyone)
    assert is_convex_on(np.diag([1.0, -5, 1]), np.array([0, 2]))
    assert not is_convex_on(np.diag([1.0, -5, 1]), np.array([0, 1]))
