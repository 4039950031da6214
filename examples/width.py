"""One hidden layer of sigmoids approximates a function better as it widens."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from separatrix import MLPRegressor


def target(x):
    return np.sin(x**2 / 2 + 2 * x) * np.exp(-(x**2) / 16)


x, between = np.linspace(-4, 4, 200), np.linspace(-3.99, 3.99, 777)
curves = {}
for width in (1, 2, 3, 4, 6, 8, 12):
    network = MLPRegressor(
        hidden_layer_sizes=(width,),
        activation="logistic",
        solver="newton",
        alpha=0,
        tol=1e-12,
        max_iter=600,
        random_state=0,
    )
    # The tolerance is out of reach on purpose: each fit goes as far as its steps allow.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        curves[width] = network.fit(x[:, None], target(x)).predict(between[:, None])
errors = [np.sqrt(np.mean((curve - target(between)) ** 2)) for curve in curves.values()]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
left.plot(between, target(between), color="lightgrey", linewidth=6, label="target")
for width in (2, 4, 12):
    left.plot(between, curves[width], label=f"{width} units")
left.set(title="The function, and three networks", xlabel="x", ylabel="y", ylim=(-1.2, 1.5))
left.legend(ncols=4, fontsize="small", loc="upper center")
right.loglog(list(curves), errors, "ko-")
right.set_xticks(list(curves), map(str, curves))
right.minorticks_off()
right.set(title="The error on new points", xlabel="hidden units", ylabel="root mean square error")
plt.show()
