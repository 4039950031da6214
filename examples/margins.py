"""Three ways to separate the same points, and the proof when no line can."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial import ConvexHull

from separatrix import SVC, Perceptron, plot, separate

rng = np.random.default_rng(5)
y = np.repeat([0, 1], 25)
X = rng.normal(np.where(y, 1.6, -1.6)[:, None], 0.7, (50, 2))
X[0] = 0.7, -0.7  # One stray point pins the hard margin.

models = {
    "Perceptron: any line that separates": Perceptron(random_state=0),
    "Hard margin: the widest such line": SVC(kernel="linear", C=np.inf),
    "Soft margin: wider, with points inside": SVC(kernel="linear", C=0.1),
}
figure, axes = plt.subplots(2, 2, figsize=(9, 7), sharex=True, sharey=True, layout="constrained")
axes[0, 0].set(xlim=(-4.8, 4.8), ylim=(-3.7, 3.7))
for ax, (title, model) in zip(axes.flat, models.items(), strict=False):
    plot.boundary(model.fit(X, y), X, y, ax=ax).set_title(title)
    ax.get_legend().set_loc("upper left")

moved = X.copy()
moved[0] = 2.9, 3.2
u = separate(moved, y).witness
shared = u[y == 0] @ moved[y == 0]  # The other class's weights give the same point.

ax = axes[1, 1]
for label, marker in enumerate("os"):
    points, colour = moved[y == label], f"C{label}"
    ax.fill(*points[ConvexHull(points).vertices].T, color=colour, alpha=0.18)
    ax.scatter(*points.T, s=24, color=colour, marker=marker, label=str(label))
    for point in points[u[y == label] > 1e-9]:
        ax.plot(*np.transpose([point, shared]), color=colour, linewidth=1.2)
ax.plot(*shared, "k*", markersize=16, fillstyle="none", label="witness, in both hulls")
ax.annotate("moved", moved[0], (6, -3), textcoords="offset points")
ax.set(title="Move one point, and no line separates", xlabel="x0")
ax.legend(fontsize="small", loc="upper left")
for ax in axes.flat:
    ax.label_outer()
plt.show()
