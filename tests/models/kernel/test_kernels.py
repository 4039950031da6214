"""Compiled kernel values against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from separatrix._models.kernel.kernels import FeatureSpace, Kernel, is_convex_on, kernel_matrix
from separatrix._models.kernel.tiles import Across, Down, Keep, scratch_for, sweep
from separatrix._numerics import panels
from separatrix._numerics.exponential import decay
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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("make", [blobs, sparse_blobs])
@pytest.mark.parametrize(("height", "width"), [(1, 1), (47, 17), (49, 64), (130, 71)])
def test_a_sweep_sums_and_keeps_exactly_what_is_asked(height, width, make, dtype):
    rng, X = np.random.default_rng(height), make(140)[0]
    space = FeatureSpace(Kernel("rbf", 0.2, 3, 0.0), X)
    rows = space.rows.to_float32() if dtype is np.float32 else space.rows
    ia, ib = rng.integers(140, size=height), rng.integers(140, size=width)
    K = gram(X[ia], X[ib], "rbf", 0.2)
    M = sparse.csr_array(rng.normal(size=(height, 3)) * (rng.random((height, 3)) < 0.5))
    lists = M.indptr.astype(np.int64), M.indices.astype(np.int64), M.data
    slots = np.where(np.arange(width) % 3 == 1, -1, rng.permutation(width))
    sums, store = np.ones((3, width + 1)), np.full((width, height + 2), 7, dtype)
    across = Across(rng.normal(size=width), np.ones(height))
    asked = across, Down(*lists, sums.ravel(), width + 1), Keep(slots, store.ravel(), height + 2)
    scratch = scratch_for(space.formula, rows)
    sweep(space.formula, rows, ia, rows, ib, scratch, *asked)

    close = {"rtol": 0, "atol": 100 * np.finfo(dtype).eps}
    assert_allclose(across.sums, 1 + K @ across.weights, **close)
    assert_allclose(sums, 1 + np.pad(M.T @ K, [(0, 0), (0, 1)]), **close)
    expected = np.full(store.shape, 7.0)
    expected[slots[slots >= 0], :height] = K.T[slots >= 0]
    assert_allclose(store, expected, **close)
    assert not scratch.line_of.any()


@jit
def decay_in_place(t):
    panels.decay_all(t)


@pytest.mark.parametrize(("dtype", "last"), [(np.float32, 70), (np.float64, 600)])
def test_the_exponential_of_a_tile(dtype, last):
    t = np.concatenate([np.linspace(0, 20, 4090), [-1, last - 1, last, 1e30, np.inf, 0]])
    found = t.astype(dtype)
    exact = np.exp(-abs(found.astype(np.longdouble)))
    decay_in_place(found)
    assert_allclose(found, exact, rtol=0, atol=3 * np.finfo(dtype).eps)
    assert_allclose(found[:-4], exact[:-4], rtol=last * np.finfo(dtype).eps)
    assert found[-4:].tolist() == [0, 0, 0, 1]
