"""Countless weights fit 12 points exactly. Incremental steps from zero find the shortest."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from scipy.linalg import null_space
from sklearn.exceptions import ConvergenceWarning

from separatrix import MinimumNormRegressor


def waves(x):
    """Return 40 cosines. The faster ones are fainter, so short weights make a smooth curve."""
    k = np.arange(40)
    return np.cos(np.pi * np.outer(x, k)) / (1 + k) ** 2


rng = np.random.default_rng(0)
x, line = (np.arange(12) + rng.uniform(0.2, 0.8, 12)) / 12, np.linspace(0, 1, 400)
X, y = waves(x), np.sin(7 * x) + rng.normal(0, 0.3, 12)

shortest = np.linalg.pinv(X) @ y
another = shortest + null_space(X) @ rng.normal(0, 80, 28)
epochs = [1, 25, 50, 100, 150, 200]
with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Stopped on purpose.
    steps = [MinimumNormRegressor(solver="incremental", max_iter=k).fit(X, y).coef_ for k in epochs]
distance = np.linalg.norm(steps - shortest, axis=1) / np.linalg.norm(shortest)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
for a, name, style in (
    (shortest, "the shortest", {"color": "lightgrey", "linewidth": 6}),
    (another, "another", {"color": "C1", "linewidth": 0.9}),
    (steps[-1], "incremental steps", {"color": "C0"}),
):
    left.plot(line, waves(line) @ a, label=f"{name}: norm {np.linalg.norm(a):.0f}", **style)
left.plot(x, y, "ko", markersize=5)
left.set(title="40 weights through 12 points", xlabel="x", ylabel="y")
left.legend(fontsize="small")
right.semilogy(epochs, distance, "o-")
right.set(title="The steps close in on the shortest", xlabel="epoch", ylabel="relative distance")
plt.show()
