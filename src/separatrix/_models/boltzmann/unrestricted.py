"""The unrestricted machine: p(s) of a state s = (v, h) is proportional to exp(λᵀs + ½ sᵀJs).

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

MAX_ENUMERATED_HIDDEN = 10
_MAX_SWEEPS, _TOLERANCE = 50, 1e-7  # of mean-field inference


class UnrestrictedMachine(Machine):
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
        self.enumerates = hidden <= MAX_ENUMERATED_HIDDEN

    @property
    def states_to_enumerate(self) -> int:
        return self.visible_states << self.hidden

    @property
    def elements_per_row(self) -> int:
        each = 1 << self.hidden if self.enumerates else self.hidden**2
        return self.visible + each * self.labels

    def largest_derivative(self, gradient: Floats) -> float:
        """A coupling is stored twice, and each copy has half of its derivative."""
        in_couplings, in_biases = np.split(np.abs(gradient), [self.couplings.size])
        return float(max(2 * in_couplings.max(), in_biases.max()))

    def _sum_hidden(self, Z: Floats) -> tuple[Floats, Posterior]:
        """Return log Σ_h exp(zᵀh + ½ hᵀJh) for each row z of Z, and the posterior."""
        inner = self.couplings[self._h, self._h]
        if self.enumerates:
            H = _all_states(self.hidden)
            probs, log_sums = softmax(Z @ H.T + _half_quadratic(H, inner))
            return log_sums, Posterior(probs @ H, probs)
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

    def unnormalised_log_prob(self, V: Floats) -> Floats:
        own = V @ self.visible_bias + _half_quadratic(V, self.couplings[self._v, self._v])
        return own + self._sum_hidden(V @ self.weights + self.hidden_bias)[0]

    def posterior(self, V: Floats) -> Posterior:
        return self._sum_hidden(V @ self.weights + self.hidden_bias)[1]

    def class_logits(self, X: Floats) -> Floats:
        return self._each_class(X)[0]

    def _each_class(self, X: Floats) -> tuple[Floats, Posterior]:
        """Return the class scores, and the posterior with a row for each row and class."""
        Z = (X @ self.weights[self._x] + self.hidden_bias)[:, None] + self.weights[self._y]
        log_sums, posterior = self._sum_hidden(Z.reshape(-1, self.hidden))
        direct = X @ self.couplings[self._x, self._y] + self.bias[self._y]
        return direct + log_sums.reshape(direct.shape), posterior

    def add_moments(
        self, gradient: Self, V: Floats, posterior: Posterior, row_weights: Floats
    ) -> None:
        weighted = V.T * row_weights
        gradient._add_within(self._v, weighted @ V)
        gradient._add_between(self._v, self._h, weighted @ posterior.means)
        gradient.visible_bias += row_weights @ V
        gradient._add_hidden(posterior, row_weights)

    def add_label_gradient(
        self, gradient: Self, X: Floats, codes: Ints, row_weights: Floats
    ) -> float:
        scores, posterior = self._each_class(X)
        loss, derivatives = label_loss(scores, codes, row_weights)
        H = derivatives[:, :, None] * posterior.means.reshape(*derivatives.shape, self.hidden)
        gradient._add_between(self._x, self._y, X.T @ derivatives)
        gradient._add_between(self._x, self._h, X.T @ H.sum(axis=1))
        gradient._add_between(self._y, self._h, H.sum(axis=0))
        gradient.bias[self._y] += derivatives.sum(axis=0)
        gradient._add_hidden(posterior, derivatives.ravel())
        return loss

    def _add_hidden(self, posterior: Posterior, row_weights: Floats) -> None:
        self.hidden_bias += row_weights @ posterior.means
        H = posterior.means
        if posterior.probs is not None:
            H, row_weights = _all_states(self.hidden), row_weights @ posterior.probs
        self._add_within(self._h, (H.T * row_weights) @ H)

    def _add_between(self, first: slice, second: slice, moments: Floats) -> None:
        self.couplings[first, second] += moments / 2
        self.couplings[second, first] += moments.T / 2

    def _add_within(self, layer: slice, moments: Floats) -> None:
        moments = moments + moments.T  # Rounding must not break the symmetry.
        np.fill_diagonal(moments, 0)
        moments /= 4
        self.couplings[layer, layer] += moments

    def start_chains(self, V: Floats, posterior: Posterior, rng: np.random.Generator) -> Floats:
        """A chain's state is all its units. A sweep draws the hidden ones first."""
        return np.hstack([V, posterior.means])

    def gibbs_step(self, chains: Floats, rng: np.random.Generator) -> tuple[Floats, Posterior]:
        from separatrix._models.boltzmann.compiled import gibbs_sweep

        Z = chains @ self.couplings + self.bias
        gibbs_sweep(chains, Z, self.couplings, self.inputs, self.visible, rng.random(chains.shape))
        return chains[:, self._v], Posterior(chains[:, self._h])


@cache
def _all_states(units: int) -> Floats:
    return bit_patterns(np.arange(1 << units), units)


def _half_quadratic(S: Floats, J: Floats) -> Floats:
    return np.asarray(np.einsum("ri,ri->r", S @ J, S) / 2)
