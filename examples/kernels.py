"""A kernel bends the boundary to follow two spirals, which no line can."""

import matplotlib.pyplot as plt
import numpy as np

from separatrix import SVC, plot

rng = np.random.default_rng(0)


def spirals(n):
    y = np.arange(n) % 2
    angle = 2.5 * np.pi * np.sqrt(rng.uniform(0.02, 1, n))
    X = angle[:, None] * np.column_stack([np.cos(angle + np.pi * y), np.sin(angle + np.pi * y)])
    return rng.normal(X, 0.55) / 4, y


(X, y), test = spirals(200), spirals(2000)
models = {
    "Linear": SVC(kernel="linear"),
    "Polynomial": SVC(kernel="poly", degree=5, gamma=1, coef0=1, C=10),
    "RBF": SVC(kernel="rbf", gamma=1.5, C=30),
    "Laplacian": SVC(kernel="laplacian", gamma=1, C=10),
}
accuracy = {}
figure, axes = plt.subplots(2, 2, figsize=(8, 7.6), sharex=True, sharey=True, layout="constrained")
for ax, (name, model) in zip(axes.flat, models.items(), strict=True):
    accuracy[name] = model.fit(X, y).score(*test)
    plot.boundary(model, X, y, ax=ax).get_legend().remove()
    ax.set_title(f"{name}: {accuracy[name]:.1%} right on new points")
    ax.label_outer()
figure.supxlabel("Dashes mark the margins, and rings the support vectors.", fontsize="medium")
plt.show()
