import numpy as np
import pytest
from scipy import sparse

from separatrix import SVC, verify
from separatrix._models.kernel.integer_rows import as_integers
from separatrix._models.kernel.kernels import Kernel
from separatrix._models.kernel.matrix import KernelMatrix
from separatrix._numerics.panels import HAS_PAIR_PRODUCTS
from tests.helpers import gram

pytestmark = pytest.mark.skipif(not HAS_PAIR_PRODUCTS, reason="integer products need AVX2")


def levels(columns, most):
    return np.random.default_rng(0).integers(most + 1, size=(150, columns)).astype(float)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "X", [levels(100, 255) / 255, levels(101, 1) * 2 - 1, levels(99, 2000) - 1e9, levels(64, 3) / 8]
)
def test_kernel_values_are_those_of_the_floats(X, layout):
    gamma = 1 / X.var() / X.shape[1]
    matrix = KernelMatrix(Kernel("rbf", gamma, 3, 0.0), layout(X))
    K = gram(X - X[0], X - X[0], "rbf", gamma, 3, 0.0)
    assert matrix.is_integer
    for rows, columns in [(np.arange(150), np.arange(149, 100, -1)), (np.arange(17), np.arange(1))]:
        exact, bounds = K[np.ix_(rows, columns)], matrix.float32_errors[rows, None]
        np.testing.assert_allclose(matrix.block(rows, columns), exact, rtol=0, atol=1e-14)
        assert (abs(matrix.block(rows, columns, use_float32=True) - exact) <= bounds).all()


@pytest.mark.parametrize("cell", [0.5, 1 + 1e-12, 40_000, -3_000, 1e300])
def test_one_cell_off_the_steps_or_out_of_range_is_noticed(cell):
    X = levels(100, 9)
    assert KernelMatrix(Kernel("rbf", 0.01, 3, 0.0), X).is_integer
    X[149, 99] = cell  # The first look does not include this row.
    assert as_integers(Kernel("rbf", 0.01, 3, 0.0), X, np.arange(150), 1) is None


def test_a_fit_to_pixels_is_verified_in_floats():
    X = levels(100, 16) / 16
    y = X[:, :10].sum(axis=1) > 5
    model = SVC(C=10, tol=1e-9).fit(X, y)
    checked = verify(model, X, y)
    assert checked.status == "optimal"
    assert checked.objective == pytest.approx(model.certificate_.objective, rel=1e-9)
