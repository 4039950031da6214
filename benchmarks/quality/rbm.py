"""How well an RBM models binary rows, from its parameters."""

import numpy as np

from benchmarks.datasets import Array


def pseudo_likelihood(W: Array, hidden: Array, visible: Array, pixels: Array) -> float:
    """Estimate the mean of Σ_i log p(x_i | the rest), from the same 8 flips for every model."""
    X, rng = pixels.astype(np.float64), np.random.default_rng(0)
    n, d = X.shape
    Z = X @ W.T + hidden
    before, logs = np.logaddexp(0, Z).sum(axis=1), []
    for columns in rng.integers(d, size=(8, n)):
        change = 1 - 2 * X[np.arange(n), columns]
        after = np.logaddexp(0, Z + change[:, None] * W.T[columns]).sum(axis=1)
        logs.append(-np.logaddexp(0, after - before + change * visible[columns]))
    return float(d * np.mean(logs))
