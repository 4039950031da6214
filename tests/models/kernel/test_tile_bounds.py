"""`evaluate` checks no bounds. Here its arrays lie between guard values."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from separatrix._models.kernel.kernels import Kernel
from separatrix._models.kernel.matrix import KernelMatrix
from separatrix._models.kernel.tiles import MatVec, SparseProduct, Store, evaluate, new_scratch
from separatrix._numerics import panels
from tests.helpers import blobs, gram, sparse_blobs

# Reading a guard value spoils the sums, and no write leaves it the same by chance.
GUARD, LENGTH = 12345, 512
OTHER_WIDTH = """
from separatrix._numerics import panels
panels.PANEL_BYTES = {}
from separatrix._models.kernel import tiles
from tests.models.kernel import test_tile_bounds
assert tiles.PANEL_BYTES == panels.PANEL_BYTES
test_tile_bounds.test_evaluate_stays_within_its_arrays("float32")
"""


def guarded(arrays, guards):
    def copy(array):
        if not isinstance(array, np.ndarray):
            return array
        whole = np.pad(array.ravel(), LENGTH, constant_values=GUARD)
        guards.extend([whole[:LENGTH], whole[-LENGTH:]])
        return whole[LENGTH:-LENGTH].reshape(array.shape)

    return type(arrays)(*map(copy, arrays))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_evaluate_stays_within_its_arrays(dtype):
    shapes = [(0, 5), (5, 0), (1, 1), (47, 17), (48, 64), (49, 33), (97, 65)]
    tables = blobs(100)[0], sparse_blobs(100)[0], np.random.default_rng(0).poisson(0.5, (100, 37))
    for name, X in product(["poly", "sigmoid", "rbf", "laplacian"], [1.0 * X for X in tables]):
        prepared, K = KernelMatrix(Kernel(name, 0.05, 3, 0.7), X), gram(X, X, name, 0.05, 3, 0.7)
        rows = prepared.rows.to_float32() if dtype == "float32" else prepared.rows
        close = {"rtol": 0, "atol": 1e3 * np.finfo(dtype).eps * abs(K).max()}
        for height, width in shapes:
            ia, ib, guards = np.arange(100 - height, 100), np.arange(100 - width, 100), []
            terms = np.arange(height + 1), np.zeros(height, np.int64), np.ones(height)
            given = [
                rows,
                new_scratch(prepared.formula, rows),
                MatVec(np.ones(width), np.zeros(height)),
                SparseProduct(*terms, np.zeros(width), width),
                Store(np.arange(width), np.zeros(width * height, dtype), height),
            ]
            A, scratch, matvec, transposed, store = (guarded(arrays, guards) for arrays in given)
            evaluate(prepared.formula, A, ia, A, ib, scratch, matvec, transposed, store)
            expected = K[np.ix_(ia, ib)]
            assert_array_equal(np.concatenate(guards), GUARD)
            assert_allclose(store.out, expected.T.ravel(), **close)
            assert_allclose(matvec.out, expected.sum(axis=1), **close)
            assert_allclose(transposed.out, expected.sum(axis=0), **close)


def test_with_the_panels_of_other_processors(tmp_path):
    subprocess.run(
        [sys.executable, "-c", OTHER_WIDTH.format({64: 128, 128: 64}[panels.PANEL_BYTES])],
        cwd=Path(__file__).parents[3],
        env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)},
        check=True,
    )
