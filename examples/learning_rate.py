"""A fixed learning rate crawls or zigzags along a valley. The inverse Hessian needs no rate."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from separatrix import LogisticRegression, plot

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 2)) * [1, 6]  # Unequal units make the valley narrow.
y = rng.random(400) < expit(X @ [1.0, 0.1])


def loss(w):
    return np.logaddexp(0, np.where(y, -1, 1) * (w @ X.T)).mean(axis=-1)


def descend(rate, steps=60):
    path = [np.zeros(2)]
    for _ in range(steps):
        path.append(path[-1] - rate * X.T @ (expit(X @ path[-1]) - y) / len(y))
    return np.array(path)


model = LogisticRegression(C=np.inf, solver="newton", fit_intercept=False)
with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Stopped on purpose.
    newton = np.array([model.set_params(max_iter=k).fit(X, y).coef_[0] for k in range(7)])
least = loss(model.set_params(max_iter=100).fit(X, y).coef_[0])
fixed = {
    "rate 0.05: too small": 0.05,
    "rate 0.28: about the best": 0.28,
    "rate 0.38: too large": 0.38,
}
paths = {name: descend(rate) for name, rate in fixed.items()}

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
grid = np.stack(np.meshgrid(np.linspace(-0.1, 1.4, 60), np.linspace(-0.1, 0.43, 60)), axis=-1)
left.contour(*grid.T, loss(grid).T, least + np.linspace(0.03, 0.75, 11) ** 2, colors="lightgrey")
left.plot(*newton.T, "o-", markersize=4, zorder=3)
plot.convergence(model, ax=right).lines[0].set_label("inverse Hessian")
for name, path in paths.items():
    left.plot(*path.T, ".-", linewidth=0.7, markersize=3, alpha=0.4 if "large" in name else 1)
    right.plot(1 - least / loss(path), label=name)
left.plot(*model.coef_[0], "k*", markersize=12, zorder=4)
left.set(title="Steps from zero to the minimum (★)", xlabel="first weight", ylabel="second weight")
right.set_title("The distance of the loss from its minimum")
right.legend(loc="lower right")
plt.show()
