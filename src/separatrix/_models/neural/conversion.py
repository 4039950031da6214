"""The layers of networks that equal other models. Each layer has its biases as a last row."""

from collections.abc import Sequence

import numpy as np

from separatrix._core.types import Floats
from separatrix._models.neural.layers import random_layer


def layer_of(weights: Floats, biases: Floats) -> Floats:
    """Return the layer of a model that keeps a row of `weights` for each unit."""
    return np.vstack([weights.T, biases], dtype=np.float64)


def rbm_classifier_layers(W: Floats, d: Floats, U: Floats, label_biases: Floats) -> list[Floats]:
    """Return K·H softplus units, and the layer that sums each class's H and adds its bias.

    Class c scores b_c + Σ_j softplus(d_j + U_jc + W_j·x). Two classes give one output, the
    difference.
    """
    H, K = U.shape
    hidden = layer_of(np.tile(W, (K, 1)), (d.astype(np.float64) + U.T).ravel())
    sums = layer_of(np.kron(np.eye(K), np.ones(H)), label_biases)
    return [hidden, sums if K > 2 else sums[:, 1:] - sums[:, :1]]


def deepened(
    layers: list[Floats], widths: Sequence[int], rng: np.random.RandomState
) -> list[Floats]:
    """Add hidden layers that carry each score z as g(z) − g(−z), for g ReLU or softplus.

    A layer's spare units get random incoming weights, which breaks their symmetry, and no say in
    the scores, which keeps the function.
    """
    *layers, scores = layers
    k = scores.shape[1]
    for width in widths:
        spare = random_layer(len(scores) - 1, width, "relu", rng)[:, 2 * k :]
        layers.append(np.hstack([scores, -scores, spare]))
        scores = np.vstack([np.eye(k), -np.eye(k), np.zeros((width + 1 - 2 * k, k))])
    return [*layers, scores]
