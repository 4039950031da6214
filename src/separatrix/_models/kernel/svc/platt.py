"""Platt's sigmoid, which turns a score f into a probability p = σ(slope × f + offset):

    minimise −Σ s_k [t_k log p_k + (1 − t_k) log(1 − p_k)]   subject to   slope ≥ 0.

The targets t are the labels with a pseudo-count of one success and one failure (Platt, 1999).
That keeps the slope finite when the scores separate the classes.
"""

import numpy as np
from scipy.special import expit, logit

from separatrix._core.types import Array, Floats


def fit_sigmoid(scores: Floats, positive: Array, weights: Floats) -> tuple[float, float]:
    """Return the slope and offset, by Newton's method with step halving."""
    n_positive = np.count_nonzero(positive)
    n_negative = len(scores) - n_positive
    t = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    s = weights / weights.sum()
    centre = s @ scores
    spread = np.sqrt(s @ (scores - centre) ** 2)
    theta = np.array([0.0, logit(s @ t)])
    # The loss is convex, so its slope at zero says which side the minimum is on.
    if spread <= 1e-12 * abs(centre) or (s * t) @ (scores - centre) <= 0:
        return 0.0, float(theta[1])
    A = np.array([(scores - centre) / spread, np.ones(len(scores))])

    def loss(theta: Floats) -> float:
        z = theta @ A
        return float(s @ (np.logaddexp(0, z) - t * z))

    value = loss(theta)
    for _ in range(100):
        p = expit(theta @ A)
        gradient = A @ (s * (p - t))
        step = np.linalg.solve((A * (s * p * (1 - p))) @ A.T + 1e-14 * np.eye(2), gradient)
        if gradient @ step < 1e-14:
            break
        while (trial := loss(theta - step)) > value:
            step /= 2
        theta, value = theta - step, trial
    return float(theta[0] / spread), float(theta[1] - theta[0] * centre / spread)
