"""Least squares masks a middle class. Logistic regression and a quadratic basis do not."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from separatrix import LeastSquaresClassifier, LogisticRegression, plot

rng = np.random.default_rng(0)
X = rng.normal(np.repeat([-4, 0, 4], 100)[:, None], 0.9, (300, 2))
y = np.repeat(["low", "middle", "high"], 100)

models = {
    "Least squares": LeastSquaresClassifier(),  # Its fit warns of the masked class.
    "Logistic regression": LogisticRegression(),
    "Least squares, quadratic basis": make_pipeline(PolynomialFeatures(), LeastSquaresClassifier()),
}
found = {}
figure, axes = plt.subplots(1, 3, figsize=(10, 3.7), sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    found[name] = np.mean(model.fit(X, y).predict(X[y == "middle"]) == "middle")
    plot.boundary(model, X, y, ax=ax)
    ax.set_title(f"{name}\nfinds {found[name]:.0%} of the middle class")
    ax.label_outer()
plt.show()
