import numpy as np
import pytest
from scipy import sparse

from separatrix._numerics.moments import column_moments


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_moments_are_those_of_repeated_rows(layout, unit):
    X = np.array([[0, 1e9 + 1, 0.1, 0], [2, 1e9 + 2, 0.1, 0], [0, 1e9 + 4, 0.1, 0], [9, 9, 9, 9]])
    weights = np.array([1, 2, 3, 0])
    rows = np.repeat(X, weights, axis=0)
    mean, deviation = column_moments(layout(X * unit), weights * 1.0)
    np.testing.assert_allclose(mean / unit, rows.mean(axis=0))
    np.testing.assert_allclose(deviation[:2] / unit, rows.std(axis=0)[:2], rtol=1e-6)
    assert deviation[2:].tolist() == [0, 0]
