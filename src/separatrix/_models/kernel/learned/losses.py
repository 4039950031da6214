"""The losses of leave-one-out residuals that train a kernel.

Each is a negative log likelihood, averaged over a batch, so that one prior suits them all.
"""

from abc import ABC, abstractmethod

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.kernel.learned.link import LOWEST, class_outputs, cross_entropy

_HUBER = 1.5  # in root mean squares of the residuals
_MEAN_DAMPING = 0.75  # Dividing by it keeps the loss in balance with the prior.
_LINK_RATE = 0.1


class Loss(ABC):
    """It holds the centred targets and the weights, and adapts its own few parameters."""

    def __init__(self, Y: Floats, weights: Floats) -> None:
        self.Y, self.weights = Y, weights

    @abstractmethod
    def derivative(self, rows: Ints, residuals: Floats) -> Floats:
        """Return the gradient of the batch's loss in its residuals."""


class PseudoHuber(Loss):
    """The squared error near zero and the absolute error far out, so outliers do not steer."""

    def __init__(self, Y: Floats, weights: Floats) -> None:
        super().__init__(Y / (abs(Y).max() or 1.0), weights)
        self.variance = 0.0  # a running mean over batches

    def derivative(self, rows: Ints, residuals: Floats) -> Floats:
        weights, squares = self.weights[rows, None], np.square(residuals, dtype=float)
        latest = float(np.mean(weights * squares)) + 1e-30
        self.variance = 0.8 * (self.variance or latest) + 0.2 * latest
        damping = np.sqrt(1 + squares / (_HUBER**2 * self.variance))
        return np.asarray(
            weights * residuals / damping / (_MEAN_DAMPING * self.variance * len(rows))
        )


class LogLoss(Loss):
    """The cross-entropy of the probabilities that a link makes of the outputs."""

    def __init__(self, Y: Floats, weights: Floats, means: Floats) -> None:
        super().__init__(Y, weights)
        self.means = means
        self.theta, self.squares = np.zeros(3 + max(len(means), 2)), np.zeros(3)

    def derivative(self, rows: Ints, residuals: Floats) -> Floats:
        Y = self.Y[rows] + self.means
        counts = class_outputs(Y) * (self.weights[rows, None] / len(rows))
        _, by_theta, by_output = cross_entropy(self.theta, class_outputs(Y - residuals), counts)
        # The link's shape takes a step of AdaGrad. A batch says too little about the biases.
        gradient = by_theta[:3] + self.theta[:3] / len(self.Y)
        self.squares += gradient**2
        step = _LINK_RATE * gradient / np.sqrt(self.squares + 1e-12)
        self.theta[:3] = np.maximum(self.theta[:3] - step, LOWEST)
        return -np.diff(by_output) if len(self.means) == 1 else -by_output
