"""Steps with random masks land on the ridge solution that averages over all masks."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes

from separatrix import DropoutRegressor, plot

X, y = load_diabetes(return_X_y=True)
X, names = X[:, :4], ["age", "sex", "body mass", "pressure"]
Z = X - X.mean(axis=0)


def ridge(keep):
    gram = Z.T @ Z
    return np.linalg.solve(gram + (1 - keep) / keep * np.diag(np.diag(gram)), Z.T @ y)


keeps, line = [0.1, 0.3, 0.5, 0.7, 0.9], np.linspace(0.01, 1, 100)
models = [DropoutRegressor(keep=keep, solver="incremental", tol=1e-5).fit(X, y) for keep in keeps]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
left.plot(line, [ridge(keep) for keep in line], color="C0")
left.plot(keeps, [model.coef_ for model in models], "ko", markersize=4)
left.legend([left.lines[0], left.lines[-1]], ["ridge, in closed form", "steps with random masks"])
for name, weight in zip(names, ridge(1), strict=True):
    left.text(1.02, weight, name, va="center")
left.set(xlim=(0, 1.28), xticks=np.linspace(0, 1, 6))
left.set(
    title="Four weights of the diabetes data",
    xlabel="probability of keeping an input",
    ylabel="weight",
)
plot.convergence(models[2], ax=right).set(title="The gap to the ridge optimum, keeping half")
plt.show()
