"""Compiled kernel values against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from separatrix._models.kernel import expansion
from separatrix._models.kernel.kernels import KERNELS, Kernel
from separatrix._models.kernel.matrix import KernelMatrix, is_convex_on
from separatrix._models.kernel.tiles import MatVec, SparseProduct, Store, evaluate, new_scratch
from separatrix._numerics.exponential import exp_neg, exp_neg_inplace
from separatrix._runtime.jit import jit
from separatrix._runtime.monitor import Monitor
from tests.helpers import blobs, gram, sparse_blobs

NAMES = [name for name in KERNELS if name != "precomputed"]


def whole_matrix(matrix, use_float32=False):
    rows = np.arange(len(matrix.rows.squared_norms))
    return matrix.block(rows, rows, use_float32)


@pytest.fixture(params=[True, False], ids=["numpy", "compiled"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(expansion, "_leave_to_numpy", lambda *_: request.param)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("make", [blobs, sparse_blobs])
@pytest.mark.parametrize("name", NAMES)
def test_blocks_diagonal_and_products(name, make, layout):
    X = make(101)[0]
    X[3] = X[7] = 0
    matrix = KernelMatrix(Kernel(name, 0.2, 3, 0.7), layout(X))
    assert matrix.rows.is_sparse == (make is sparse_blobs)
    K = pairwise_kernels(X, X, name, filter_params=True, gamma=0.2, coef0=0.7)
    # Out of order and repeated; and not a whole number of vector lanes.
    ia, ib, beta = np.array([9, 3, 3, 40, 0]), np.arange(2, 101), np.linspace(0, 1, 99)
    close = {"rtol": 1e-12, "atol": 1e-13}
    assert_allclose(matrix.block(ia, ib), K[np.ix_(ia, ib)], **close)
    assert_allclose(matrix.diagonal(ib), K[ib, ib], **close)
    assert_allclose(matrix.matvec(ia, ib, beta, 1, Monitor()), K[np.ix_(ia, ib)] @ beta, **close)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("make", [blobs, sparse_blobs])
@pytest.mark.parametrize("name", [*NAMES, "precomputed"])
def test_values_on_new_rows(name, make, layout, monkeypatch):
    monkeypatch.setattr(expansion, "_VECTORS", 32)
    V, X = make(50)[0], make(101, seed=1)[0]
    V[3] = X[7] = 0
    if name == "precomputed":
        vectors = np.arange(50) % X.shape[1]
        K = X[:, vectors]
    else:
        K = pairwise_kernels(X, V, name, filter_params=True, gamma=0.2, coef0=0.7)
        vectors = layout(V)
    given = Kernel(name, 0.2, 3, 0.7), vectors, layout(np.eye(50)), np.zeros(50)
    assert_allclose(expansion.evaluate_expansion(*given, layout(X), 1), K, rtol=1e-12, atol=1e-13)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("make", [blobs, sparse_blobs])
@pytest.mark.parametrize("name", ["rbf", "laplacian"])
def test_distant_clusters_lose_no_digits(name, make):
    X = make(40)[0]
    X[:10, 0] += 1e6
    kernel, K = Kernel(name, 0.25, 3, 0.0), gram(X, X, name, 0.25)
    assert_allclose(whole_matrix(KernelMatrix(kernel, X)), K, atol=1e-9)
    found = expansion.evaluate_expansion(kernel, X, np.eye(40), np.zeros(40), X, 1)
    assert_allclose(found, K, atol=1e-9)


@pytest.mark.parametrize("scale", [0.1, 1, 10])
@pytest.mark.parametrize("make", [blobs, sparse_blobs])
@pytest.mark.parametrize("name", NAMES)
def test_the_bounds_on_size_and_on_float32_error_hold(name, make, scale):
    matrix = KernelMatrix(Kernel(name, 0.05, 3, 0.7), scale * make(150, 3, 40)[0])
    exact, rough = whole_matrix(matrix), whole_matrix(matrix, use_float32=True)
    assert rough.dtype == np.float32
    assert np.all(abs(rough - exact).max(axis=1) <= matrix.float32_errors)
    assert np.all(abs(exact).max(axis=1) <= matrix.value_bounds * (1 + 1e-12))


@jit
def decay_each(t, out):
    for k in range(len(t)):
        out[k] = exp_neg(t[k])


@pytest.mark.parametrize(("dtype", "last"), [(np.float32, 69.9), (np.float64, 599.9)])
def test_the_exponential(dtype, last):
    t = np.concatenate([np.linspace(0, last, 20001), np.geomspace(1e-30, 1, 500)]).astype(dtype)
    found = np.empty_like(t)
    decay_each(t, found)
    assert_allclose(found, np.exp(-t.astype(np.longdouble)), rtol=2 * np.finfo(dtype).eps)
    assert found[0] == 1
    decay_each(np.array([last + 1, 1e30, np.inf], dtype), found)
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
def test_evaluate_sums_and_stores_exactly_what_is_asked(height, width, make, dtype):
    rng, X = np.random.default_rng(height), make(140)[0]
    matrix = KernelMatrix(Kernel("rbf", 0.2, 3, 0.0), X)
    rows = matrix.rows.to_float32() if dtype is np.float32 else matrix.rows
    ia, ib = rng.integers(140, size=height), rng.integers(140, size=width)
    K = gram(X[ia], X[ib], "rbf", 0.2)
    M = sparse.csr_array(rng.normal(size=(height, 3)) * (rng.random((height, 3)) < 0.5))
    lists = M.indptr.astype(np.int64), M.indices.astype(np.int64), M.data
    slots = np.where(np.arange(width) % 3 == 1, -1, rng.permutation(width))
    sums, store = np.ones((3, width + 1)), np.full((width, height + 2), 7, dtype)
    matvec = MatVec(rng.normal(size=width), np.ones(height))
    asked = (
        matvec,
        SparseProduct(*lists, sums.ravel(), width + 1),
        Store(slots, store.ravel(), height + 2),
    )
    scratch = new_scratch(matrix.formula, rows)
    evaluate(matrix.formula, rows, ia, rows, ib, scratch, *asked)

    close = {"rtol": 0, "atol": 100 * np.finfo(dtype).eps}
    assert_allclose(matvec.out, 1 + K @ matvec.weights, **close)
    assert_allclose(sums, 1 + np.pad(M.T @ K, [(0, 0), (0, 1)]), **close)
    expected = np.full(store.shape, 7.0)
    expected[slots[slots >= 0], :height] = K.T[slots >= 0]
    assert_allclose(store, expected, **close)
    assert not scratch.vector_of.any()


@jit
def decay_in_place(t):
    exp_neg_inplace(t)


@pytest.mark.parametrize(("dtype", "last"), [(np.float32, 70), (np.float64, 600)])
def test_the_exponential_of_a_tile(dtype, last):
    t = np.concatenate([np.linspace(0, 20, 4090), [-1, last - 1, last, 1e30, np.inf, 0]])
    found = t.astype(dtype)
    exact = np.exp(-abs(found.astype(np.longdouble)))
    decay_in_place(found)
    assert_allclose(found, exact, rtol=0, atol=3 * np.finfo(dtype).eps)
    assert_allclose(found[:-4], exact[:-4], rtol=last * np.finfo(dtype).eps)
    assert found[-4:].tolist() == [0, 0, 0, 1]
