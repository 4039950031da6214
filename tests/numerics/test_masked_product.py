import numpy as np
import pytest

from separatrix._models.boltzmann.float32 import _add_product


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("width", [128, 144, 150])  # Only rows of 144 are used without a copy.
def test_it_is_the_plain_product_in_whole_vectors(transposed, width):
    rng = np.random.default_rng(0)
    S = (rng.normal(size=(70, 131)) * (rng.random((70, 131)) < 0.4)).astype(np.float32)
    M, out = (rng.normal(size=(rows, width)).astype(np.float32) for rows in (131, 70))
    expected = out + S @ M * (np.arange(width) < 128)
    _add_product(transposed, S.T.copy() if transposed else S, M, out)
    np.testing.assert_allclose(out, expected, atol=1e-4)
