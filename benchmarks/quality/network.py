"""The test accuracy of a ReLU network, from its weights."""

import numpy as np

from benchmarks.datasets import Array, Dataset

Layers = list[tuple[Array, Array]]  # weights, with a row for each input, and biases


def accuracy(layers: Layers, data: Dataset) -> float:
    x = data.X_test
    for W, v in layers[:-1]:
        x = np.maximum(x @ W + v, 0)
    return float(np.mean((x @ layers[-1][0] + layers[-1][1]).argmax(axis=1) == data.y_test))
