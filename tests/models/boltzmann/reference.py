"""Boltzmann machines by brute force: every joint state, straight from the energy."""

from itertools import product

import numpy as np
from scipy.special import logsumexp


def bits(units):
    return np.array(list(product([0.0, 1.0], repeat=units))).reshape(2**units, units)


class Enumerated:
    """The state s = (x, e(y), h) has weight exp(biasᵀs + ½ sᵀJs)."""

    def __init__(self, bias, J, inputs, labels):
        self.bias, self.J, self.inputs, self.labels = bias, J, inputs, labels
        self.H = bits(len(bias) - inputs - labels)
        groups = np.eye(labels) if labels else np.empty((1, 0))
        self.V = np.array([np.concatenate(pair) for pair in product(bits(inputs), groups)])
        self.log_z = logsumexp(self.logs(self.V))

    @classmethod
    def of_parts(cls, c, d, W, labels, A=None, B=None):
        A = np.zeros((len(c), len(c))) if A is None else A
        B = np.zeros((len(d), len(d))) if B is None else B
        return cls(np.concatenate([c, d]), np.block([[A, W], [W.T, B]]), len(c) - labels, labels)

    @classmethod
    def of_model(cls, model):
        W, c = model.components_.T, model.intercept_visible_
        if hasattr(model, "classes_"):
            W = np.vstack([W, model.label_components_.T])
            c = np.concatenate([c, model.intercept_label_])
        inner = (getattr(model, f"{layer}_couplings_", None) for layer in ("visible", "hidden"))
        return cls.of_parts(c, model.intercept_hidden_, W, len(c) - model.n_features_in_, *inner)

    def states(self, V):
        return np.hstack([np.repeat(V, len(self.H), axis=0), np.tile(self.H, (len(V), 1))])

    def logs(self, V):
        """Return the log weight of each row with each hidden state."""
        S = self.states(V)
        return (S @ self.bias + ((S @ self.J) * S).sum(axis=1) / 2).reshape(len(V), -1)

    def log_p(self, V):
        return logsumexp(self.logs(V), axis=1) - self.log_z

    def hidden_means(self, V):
        return np.exp(self.logs(V) - self.log_z - self.log_p(V)[:, None]) @ self.H

    def log_joint(self, X):
        """Return log p(x, k) for each row and class."""
        rows = (np.hstack([X, np.tile(e, (len(X), 1))]) for e in np.eye(self.labels))
        return np.column_stack([self.log_p(V) for V in rows])

    def log_conditional(self, X):
        joint = self.log_joint(X)
        return joint - logsumexp(joint, axis=1, keepdims=True)

    def frequencies(self, V):
        """Return the fraction of the rows V that equal each visible state."""
        return (V[:, None] == self.V).all(axis=2).mean(axis=0)


def noisy_patterns(n=120, columns=6, classes=3, *, seed=0, noise=0.1):
    """Return binary rows, each its class's pattern with some bits flipped, and the classes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % classes)
    patterns = rng.random((classes, columns)) < 0.5
    return (patterns[y] ^ (rng.random((n, columns)) < noise)).astype(float), y
