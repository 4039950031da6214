"""The kernel machines that have one expansion, after `save` and `load` and as ONNX graphs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from separatrix import SVR, KernelRidge, OneClassSVM, load, save, verify
from tests.export.onnx_helpers import assert_agrees
from tests.helpers import gram, waves


def assert_survives(model, X, y, path):
    save(model.fit(X, y), path)
    loaded = load(path)
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert loaded.certificate_ == model.certificate_
    assert verify(loaded, X, y).status == model.certificate_.status != "stopped"
    assert_agrees(loaded, 1.1 * X, tolerance=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian", "sigmoid", "precomputed"])
@pytest.mark.parametrize("kind", [SVR, OneClassSVM, KernelRidge])
def test_every_kernel(kind, kernel, tmp_path):
    X, y = waves(40)
    X = abs(X) * (X > -0.5)
    for rows in [gram(X, X, "rbf")] if kernel == "precomputed" else [X, sparse.csr_array(X)]:
        assert_survives(kind(kernel=kernel), rows, y, tmp_path / "model.sepx")


def test_no_support_vectors(tmp_path):
    assert_survives(SVR(epsilon=100), *waves(20), tmp_path / "model.sepx")


def test_several_targets(tmp_path):
    X, y = waves(20)
    model = KernelRidge(np.array([1.0, 2.0]), kernel="polynomial")
    assert_survives(model, X, np.column_stack([y, -y]), tmp_path / "model.sepx")
