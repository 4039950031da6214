"""The unrestricted machine: the state s = (v, h) has weight exp(λᵀs + ½ sᵀJs).

J is symmetric, and zero on its diagonal and among the labels. A small hidden layer is summed by
enumeration. For a larger one, log p̃(v) is replaced by its mean-field lower bound.
"""

from functools import cache
from typing import Self

import numpy as np
from scipy.special import entr, expit

from separatrix._core.types import Floats, Ints
from separatrix._models.boltzmann.machine import (
    Machine,
    Posterior,
    bit_patterns,
    label_loss,
    softmax,
)

MOST_ENUMERATED_HIDDEN = 10
_MAX_SWEEPS, _TOLERANCE = 50, 1e-7  # of mean-field inference


class Unrestricted(Machine):
    use_numba = True  # Numba is imported only when it is used, so that a small prediction is quick.

    def __init__(self, inputs: int, labels: int, hidden: int) -> None:
        super().__init__(inputs, labels, hidden)
        units = self.visible + hidden
        self._x, self._y = slice(inputs), slice(inputs, self.visible)
        self._v, self._h = slice(self.visible), slice(self.visible, units)
        self.theta = np.zeros((units + 1) * units)
        self.couplings, self.bias = self.theta[:-units].reshape(units, units), self.theta[-units:]
        self.weights = self.couplings[self._v, self._h]
        self.visible_bias, self.hidden_bias = self.bias[self._v], self.bias[self._h]
        self.enumerates = hidden <= MOST_ENUMERATED_HIDDEN

    @property
    def states_to_enumerate(self) -> int:
        return self.visible_states << self.hidden

    @property
    def numbers_per_row(self) -> int:
        each = 1 << self.hidden if self.enumerates else self.hidden**2
        return self.visible + each * self.labels

    def largest_derivative(self, gradient: Floats) -> float:
        """A coupling is stored twice, and each copy has half of its derivative."""
        in_couplings, in_biases = np.split(np.abs(gradient), [self.couplings.size])
        return float(max(2 * in_couplings.max(), in_biases.max()))

    def _sum_hidden(self, Z: Floats) -> tuple[Floats, Posterior]:
        """Return log Σ_h exp(zᵀh + ½ hᵀJh) for each row of fields, and the posterior."""
        inner = self.couplings[self._h, self._h]
        if self.enumerates:
            H = _all_states(self.hidden)
            chances, log_sums = softmax(Z @ H.T + _half_quadratic(H, inner))
            return log_sums, Posterior(chances @ H, chances)
        means = self._mean_field(Z, np.ascontiguousarray(inner))
        entropy = entr(means) + entr(1 - means)
        return (Z * means + entropy).sum(axis=1) + _half_quadratic(means, inner), Posterior(means)

    def _mean_field(self, Z: Floats, J: Floats) -> Floats:
        if self.use_numba:
            from separatrix._models.boltzmann.compiled import mean_field

            return mean_field(Z, J, _MAX_SWEEPS, _TOLERANCE)
        means, active = np.zeros(Z.shape), np.arange(len(Z))
        for _ in range(_MAX_SWEEPS):
            updated = means[active]
            for j in range(len(J)):
                updated[:, j] = expit(Z[active, j] + updated @ J[j])
            changes = np.abs(updated - means[active]).max(axis=1)
            means[active] = updated
            if not len(active := active[changes >= _TOLERANCE]):
                break
        return means

    def log_weights(self, V: Floats) -> Floats:
        own = V @ self.visible_bias + _half_quadratic(V, self.couplings[self._v, self._v])
        return own + self._sum_hidden(V @ self.weights + self.hidden_bias)[0]

    def posterior(self, V: Floats) -> Posterior:
        return self._sum_hidden(V @ self.weights + self.hidden_bias)[1]

    def class_scores(self, X: Floats) -> Floats:
        return self._each_class(X)[0]

    def _each_class(self, X: Floats) -> tuple[Floats, Posterior]:
        """Return the class scores, and the posterior with a row for each row and class."""
        Z = (X @ self.weights[self._x] + self.hidden_bias)[:, None] + self.weights[self._y]
        log_sums, given = self._sum_hidden(Z.reshape(-1, self.hidden))
        direct = X @ self.couplings[self._x, self._y] + self.bias[self._y]
        return direct + log_sums.reshape(direct.shape), given

    def add_moments(self, gradient: Self, V: Floats, given: Posterior, shares: Floats) -> None:
        weighted = V.T * shares
        gradient._add_within(self._v, weighted @ V)
        gradient._add_between(self._v, self._h, weighted @ given.means)
        gradient.visible_bias += shares @ V
        gradient._add_hidden(given, shares)

    def add_label_gradient(self, gradient: Self, X: Floats, codes: Ints, shares: Floats) -> float:
        scores, given = self._each_class(X)
        loss, slopes = label_loss(scores, codes, shares)
        H = slopes[:, :, None] * given.means.reshape(*slopes.shape, self.hidden)
        gradient._add_between(self._x, self._y, X.T @ slopes)
        gradient._add_between(self._x, self._h, X.T @ H.sum(axis=1))
        gradient._add_between(self._y, self._h, H.sum(axis=0))
        gradient.bias[self._y] += slopes.sum(axis=0)
        gradient._add_hidden(given, slopes.ravel())
        return loss

    def _add_hidden(self, given: Posterior, shares: Floats) -> None:
        self.hidden_bias += shares @ given.means
        H = given.means
        if given.chances is not None:
            H, shares = _all_states(self.hidden), shares @ given.chances
        self._add_within(self._h, (H.T * shares) @ H)

    def _add_between(self, first: slice, second: slice, moments: Floats) -> None:
        self.couplings[first, second] += moments / 2
        self.couplings[second, first] += moments.T / 2

    def _add_within(self, layer: slice, moments: Floats) -> None:
        moments = moments + moments.T  # Rounding must not break the symmetry.
        np.fill_diagonal(moments, 0)
        moments /= 4
        self.couplings[layer, layer] += moments

    def chains_at(self, V: Floats, given: Posterior, rng: np.random.Generator) -> Floats:
        """A chain's state is all its units. A sweep draws the hidden ones first."""
        return np.hstack([V, given.means])

    def advance(self, chains: Floats, rng: np.random.Generator) -> tuple[Floats, Posterior]:
        from separatrix._models.boltzmann.compiled import sweep

        Z = chains @ self.couplings + self.bias
        sweep(chains, Z, self.couplings, self.inputs, self.visible, rng.random(chains.shape))
        return chains[:, self._v], Posterior(chains[:, self._h])


@cache
def _all_states(units: int) -> Floats:
    return bit_patterns(np.arange(1 << units), units)


def _half_quadratic(S: Floats, J: Floats) -> Floats:
    return np.asarray(np.einsum("ri,ri->r", S @ J, S) / 2)
