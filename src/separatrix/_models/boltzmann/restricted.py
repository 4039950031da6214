"""The restricted machine: the state (v, h) has weight exp(cᵀv + dᵀh + vᵀWh).

Given one layer, the other's units are independent, so log p̃(v) = cᵀv + Σ softplus(d + Wᵀv).
"""

from typing import Self

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.boltzmann.compiled import (
    draw,
    mix_sigmoids,
    softplus_totals,
    to_probabilities,
)
from separatrix._models.boltzmann.machine import (
    Machine,
    Posterior,
    bit_patterns,
    label_loss,
    softmax,
)

# A share below this changes no float32 sum, and its products could be slow denormal numbers.
_NEGLIGIBLE = {np.dtype(np.float32): 1e-12, np.dtype(np.float64): 0.0}


class Restricted(Machine):
    def __init__(self, inputs: int, labels: int, hidden: int) -> None:
        super().__init__(inputs, labels, hidden)
        self._lay_out(np.zeros((self.visible + 1) * hidden + self.visible), hidden)

    def _lay_out(self, theta: Floats, width: int) -> None:
        self.theta = theta
        table = theta[: -self.visible].reshape(self.visible + 1, width)
        self.weights, self.hidden_bias = table[:-1], table[-1]
        self.visible_bias = theta[-self.visible :]

    def _add_product(self, S: Floats, M: Floats, out: Floats) -> None:
        out += S @ M

    @property
    def states_to_enumerate(self) -> int:
        return min(self.visible_states, 1 << self.hidden)

    def hidden_fields(self, V: Floats) -> Floats:
        """Return d + Wᵀv for each row. Rows of inputs alone have no label on."""
        Z = np.empty((len(V), len(self.hidden_bias)), self.theta.dtype)
        Z[:] = self.hidden_bias
        self._add_product(V, self.weights[: V.shape[1]], Z)
        return Z

    def visible_fields(self, H: Floats) -> Floats:
        Z = H[:, : self.hidden] @ self.weights[:, : self.hidden].T
        Z += self.visible_bias
        return Z

    def visible_means(self, H: Floats) -> Floats:
        """Return p(v = 1 | h) for each row and unit."""
        Z = self.visible_fields(H)
        chances = softmax(Z[:, self.inputs :])[0] if self.labels else 0.0
        to_probabilities(Z)
        Z[:, self.inputs :] = chances
        return Z

    def log_weights(self, V: Floats) -> Floats:
        return V @ self.visible_bias + softplus_totals(self.hidden_fields(V))[:, 0]

    def class_scores(self, X: Floats) -> Floats:
        return self._class_scores(self.hidden_fields(X))

    def _class_scores(self, Z: Floats) -> Floats:
        return softplus_totals(Z, self.weights[self.inputs :]) + self.visible_bias[self.inputs :]

    def posterior(self, V: Floats) -> Posterior:
        Z = self.hidden_fields(V)
        to_probabilities(Z)
        return Posterior(Z)

    def add_moments(self, gradient: Self, V: Floats, given: Posterior, shares: Floats) -> None:
        self._add_weighted(gradient, V, given.means * shares[:, None])
        gradient.visible_bias += shares @ V

    def _add_weighted(self, gradient: Self, V: Floats, H: Floats) -> None:
        self._add_product(V.T, H, gradient.weights[: V.shape[1]])
        gradient.hidden_bias += H.sum(axis=0)

    def add_label_gradient(self, gradient: Self, X: Floats, codes: Ints, shares: Floats) -> float:
        Z, labels = self.hidden_fields(X), slice(self.inputs, None)
        loss, slopes = label_loss(self._class_scores(Z), codes, shares)
        slopes[np.abs(slopes) < _NEGLIGIBLE[Z.dtype]] = 0
        H = mix_sigmoids(Z, self.weights[labels], slopes.astype(Z.dtype), gradient.weights[labels])
        self._add_weighted(gradient, X, H)
        gradient.visible_bias[labels] += slopes.sum(axis=0)
        return loss

    def log_partition(self, gradient: Self | None = None, scale: float = 1.0) -> float:
        if self.visible_states == self.states_to_enumerate:
            return super().log_partition(gradient, scale)
        chances, log_z = self.hidden_chances()
        if gradient is not None:
            for block in self.blocks(len(chances)):
                H = bit_patterns(np.arange(block.start, block.stop), self.hidden)
                shares = scale * chances[block]
                self.add_moments(gradient, self.visible_means(H), Posterior(H), shares)
        return log_z

    def hidden_chances(self) -> tuple[Floats, float]:
        """Return p(h) for every numbered hidden state, and log Z."""
        logs = np.empty(1 << self.hidden)
        for block in self.blocks(len(logs)):
            H = bit_patterns(np.arange(block.start, block.stop), self.hidden)
            Z = self.visible_fields(H)
            logs[block] = H @ self.hidden_bias + softplus_totals(Z[:, : self.inputs])[:, 0]
            if self.labels:
                logs[block] += softmax(Z[:, self.inputs :])[1]
        chances, log_z = softmax(logs[None])
        return chances[0], float(log_z[0])

    def chains_at(self, V: Floats, given: Posterior, rng: np.random.Generator) -> Floats:
        """A chain's state is its hidden units."""
        return draw(given.means, rng)

    def draw_visible(self, H: Floats, rng: np.random.Generator) -> Floats:
        means = self.visible_means(H)
        V = draw(means, rng)
        if self.labels:
            below = means[:, self.inputs : -1].cumsum(axis=1) <= rng.random((len(H), 1))
            V[:, self.inputs :] = below.sum(axis=1)[:, None] == np.arange(self.labels)
        return V

    def advance(self, chains: Floats, rng: np.random.Generator) -> tuple[Floats, Posterior]:
        V = self.draw_visible(chains, rng)
        given = self.posterior(V)
        chains[:] = draw(given.means, rng)
        return V, given
