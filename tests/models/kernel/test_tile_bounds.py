"""A sweep checks no bounds. Here its arrays are fenced, with panels of either width."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from separatrix._models.kernel.kernels import FeatureSpace, Kernel
from separatrix._models.kernel.tiles import Across, Down, Keep, scratch_for, sweep
from separatrix._numerics import panels
from tests.helpers import blobs, gram, sparse_blobs

# Used, a fence spoils the sums; and it cannot be written over with its own value by chance.
FENCE, LENGTH = 12345, 512
OTHER_WIDTH = """
from separatrix._numerics import panels
panels.PANEL_BYTES = {}
from separatrix._models.kernel import tiles
from tests.models.kernel import test_tile_bounds
assert tiles.PANEL_BYTES == panels.PANEL_BYTES
test_tile_bounds.test_a_sweep_keeps_within_its_arrays("float32")
"""


def fenced(arrays, fences):
    def copy(array):
        if not isinstance(array, np.ndarray):
            return array
        whole = np.pad(array.ravel(), LENGTH, constant_values=FENCE)
        fences.extend([whole[:LENGTH], whole[-LENGTH:]])
        return whole[LENGTH:-LENGTH].reshape(array.shape)

    return type(arrays)(*map(copy, arrays))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_sweep_keeps_within_its_arrays(dtype):
    shapes = [(0, 5), (5, 0), (1, 1), (47, 17), (48, 64), (49, 33), (97, 65)]
    for name, make in product(["poly", "sigmoid", "rbf", "laplacian"], [blobs, sparse_blobs]):
        X = make(100)[0]
        space, K = FeatureSpace(Kernel(name, 0.05, 3, 0.7), X), gram(X, X, name, 0.05, 3, 0.7)
        rows = space.rows.to_float32() if dtype == "float32" else space.rows
        close = {"rtol": 0, "atol": 1e3 * np.finfo(dtype).eps * abs(K).max()}
        for height, width in shapes:
            ia, ib, fences = np.arange(100 - height, 100), np.arange(100 - width, 100), []
            terms = np.arange(height + 1), np.zeros(height, np.int64), np.ones(height)
            given = [
                rows,
                scratch_for(space.formula, rows),
                Across(np.ones(width), np.zeros(height)),
                Down(*terms, np.zeros(width), width),
                Keep(np.arange(width), np.zeros(width * height, dtype), height),
            ]
            A, scratch, across, down, keep = (fenced(arrays, fences) for arrays in given)
            sweep(space.formula, A, ia, A, ib, scratch, across, down, keep)
            expected = K[np.ix_(ia, ib)]
            assert_array_equal(np.concatenate(fences), FENCE)
            assert_allclose(keep.store, expected.T.ravel(), **close)
            assert_allclose(across.sums, expected.sum(axis=1), **close)
            assert_allclose(down.sums, expected.sum(axis=0), **close)


def test_with_the_panels_of_other_processors(tmp_path):
    subprocess.run(
        [sys.executable, "-c", OTHER_WIDTH.format({64: 128, 128: 64}[panels.PANEL_BYTES])],
        cwd=Path(__file__).parents[3],
        env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)},
        check=True,
    )
