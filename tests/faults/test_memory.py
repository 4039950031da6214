"""A request that cannot fit in memory takes another route, or is refused before it allocates."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from scipy import sparse

from separatrix import DataError
from tests.faults.estimators import every_estimator, new, quietly

FREE = 2**29
ROWS, COLUMNS = 300, 10**6
# Their parameters alone are too many: a full covariance, or a dense layer.
REFUSED = (
    {"generative", "generative-per-class", "mlp"},
    ("mlp-embedded", "mlp-regressor", "rbm", "boltzmann"),
)


@every_estimator
@quietly
@pytest.mark.filterwarnings("ignore:.*max_time:sklearn.exceptions.ConvergenceWarning")
def test_a_million_columns(name, monkeypatch):
    """A dense X would take 2.4 GB, and a dense Hessian 8 TB."""
    columns = np.random.default_rng(0).integers(COLUMNS, size=3 * ROWS)
    X = sparse.csr_array((np.ones(3 * ROWS), columns, 3 * np.arange(ROWS + 1)), (ROWS, COLUMNS))
    y, model = 1 + np.arange(ROWS) % 2, new(name, max_time=0.05)
    refused = name in REFUSED[0] or name.startswith(REFUSED[1])
    if not refused:
        model.fit(X[:, columns], y)  # Compiling is slow while allocations are traced.
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(available=FREE, total=FREE)
    )
    tracemalloc.start()
    try:
        if refused:
            with pytest.raises(DataError, match=r"GB of memory|too large"):
                model.fit(X, y)
        else:
            assert np.isfinite(model.fit(X, y).certificate_.objective)
        assert tracemalloc.get_traced_memory()[1] < FREE
    finally:
        tracemalloc.stop()
