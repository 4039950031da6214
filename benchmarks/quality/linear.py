"""The objective of an L2-penalised linear model, from its weights."""

from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Array


class Weights(NamedTuple):
    """One line for two classes, where it scores class 1; otherwise a line for each."""

    coef: Array
    intercept: Array


def objective(
    weights: Weights, X: Any, y: Array, loss: str, free_intercept: bool = True, C: float = 1.0
) -> float:
    """`loss` is "log", "hinge" or "squared_hinge". LIBLINEAR's intercept is not free."""
    coef = np.atleast_2d(np.asarray(weights.coef, np.float64))
    intercept = np.ravel(weights.intercept).astype(np.float64)
    scores = X @ coef.T + intercept
    if len(coef) > 1:
        top = scores.max(axis=1)
        total = np.exp(scores - top[:, None]).sum(axis=1)
        losses = top + np.log(total) - scores[np.arange(len(y)), y]
    elif loss == "log":
        losses = np.logaddexp(0, (1 - 2 * y) * scores[:, 0])
    else:
        losses = np.maximum(1 + (1 - 2 * y) * scores[:, 0], 0) ** (1 if loss == "hinge" else 2)
    squares = np.sum(coef**2) + (0 if free_intercept else intercept @ intercept)
    return float(C * losses.sum() + squares / 2)


def glm_objective(weights: Weights, X: Any, y: Array, family: str, alpha: float) -> float:
    """Return half the mean "poisson" or "gamma" deviance under a log link, plus the penalty."""
    coef = np.asarray(weights.coef, np.float64)
    mean = np.exp(X @ coef + float(weights.intercept))
    if family == "poisson":
        losses = y * np.log(np.where(y > 0, y / mean, 1)) - y + mean
    else:
        losses = np.log(mean / y) + y / mean - 1
    return float(losses.mean() + alpha * coef @ coef / 2)
