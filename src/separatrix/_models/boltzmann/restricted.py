"""The restricted machine: p(v, h) is proportional to exp(cᵀv + dᵀh + vᵀWh).

Given one layer, the other's units are independent, so log p̃(v) = cᵀv + Σ softplus(d + Wᵀv).
"""

from typing import Self

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.boltzmann.compiled import (
    sample_bernoulli,
    sigmoid_in_place,
    softplus_totals,
    weighted_sigmoid_sums,
)
from separatrix._models.boltzmann.machine import (
    Machine,
    Posterior,
    bit_patterns,
    label_loss,
    softmax,
)

# A gradient below this changes no float32 sum, and its products could be slow denormal numbers.
_NEGLIGIBLE = {np.dtype(np.float32): 1e-12, np.dtype(np.float64): 0.0}


class RestrictedMachine(Machine):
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

    def hidden_logits(self, V: Floats) -> Floats:
        """Return d + Wᵀv for each row. Rows without label columns have all labels off."""
        Z = np.empty((len(V), len(self.hidden_bias)), self.theta.dtype)
        Z[:] = self.hidden_bias
        self._add_product(V, self.weights[: V.shape[1]], Z)
        return Z

    def visible_logits(self, H: Floats) -> Floats:
        Z = H[:, : self.hidden] @ self.weights[:, : self.hidden].T
        Z += self.visible_bias
        return Z

    def visible_means(self, H: Floats) -> Floats:
        """Return p(v = 1 | h) for each row and unit."""
        Z = self.visible_logits(H)
        probs = softmax(Z[:, self.inputs :])[0] if self.labels else 0.0
        sigmoid_in_place(Z)
        Z[:, self.inputs :] = probs
        return Z

    def unnormalised_log_prob(self, V: Floats) -> Floats:
        return V @ self.visible_bias + softplus_totals(self.hidden_logits(V))[:, 0]

    def class_logits(self, X: Floats) -> Floats:
        return self._class_scores(self.hidden_logits(X))

    def _class_scores(self, Z: Floats) -> Floats:
        return softplus_totals(Z, self.weights[self.inputs :]) + self.visible_bias[self.inputs :]

    def posterior(self, V: Floats) -> Posterior:
        Z = self.hidden_logits(V)
        sigmoid_in_place(Z)
        return Posterior(Z)

    def add_moments(
        self, gradient: Self, V: Floats, posterior: Posterior, row_weights: Floats
    ) -> None:
        self._add_weighted(gradient, V, posterior.means * row_weights[:, None])
        gradient.visible_bias += row_weights @ V

    def _add_weighted(self, gradient: Self, V: Floats, H: Floats) -> None:
        self._add_product(V.T, H, gradient.weights[: V.shape[1]])
        gradient.hidden_bias += H.sum(axis=0)

    def add_label_gradient(
        self, gradient: Self, X: Floats, codes: Ints, row_weights: Floats
    ) -> float:
        Z, labels = self.hidden_logits(X), slice(self.inputs, None)
        loss, derivatives = label_loss(self._class_scores(Z), codes, row_weights)
        derivatives[np.abs(derivatives) < _NEGLIGIBLE[Z.dtype]] = 0
        H = weighted_sigmoid_sums(
            Z, self.weights[labels], derivatives.astype(Z.dtype), gradient.weights[labels]
        )
        self._add_weighted(gradient, X, H)
        gradient.visible_bias[labels] += derivatives.sum(axis=0)
        return loss

    def log_partition(self, gradient: Self | None = None, scale: float = 1.0) -> float:
        if self.visible_states == self.states_to_enumerate:
            return super().log_partition(gradient, scale)
        probs, log_z = self.hidden_distribution()
        if gradient is not None:
            for block in self.blocks(len(probs)):
                H = bit_patterns(np.arange(block.start, block.stop), self.hidden)
                row_weights = scale * probs[block]
                self.add_moments(gradient, self.visible_means(H), Posterior(H), row_weights)
        return log_z

    def hidden_distribution(self) -> tuple[Floats, float]:
        """Return p(h) for every hidden state, by its index, and log Z."""
        logs = np.empty(1 << self.hidden)
        for block in self.blocks(len(logs)):
            H = bit_patterns(np.arange(block.start, block.stop), self.hidden)
            Z = self.visible_logits(H)
            logs[block] = H @ self.hidden_bias + softplus_totals(Z[:, : self.inputs])[:, 0]
            if self.labels:
                logs[block] += softmax(Z[:, self.inputs :])[1]
        probs, log_z = softmax(logs[None])
        return probs[0], float(log_z[0])

    def start_chains(self, V: Floats, posterior: Posterior, rng: np.random.Generator) -> Floats:
        """A chain's state is its hidden units."""
        return sample_bernoulli(posterior.means, rng)

    def sample_visible(self, H: Floats, rng: np.random.Generator) -> Floats:
        means = self.visible_means(H)
        V = sample_bernoulli(means, rng)
        if self.labels:
            below = means[:, self.inputs : -1].cumsum(axis=1) <= rng.random((len(H), 1))
            V[:, self.inputs :] = below.sum(axis=1)[:, None] == np.arange(self.labels)
        return V

    def gibbs_step(self, chains: Floats, rng: np.random.Generator) -> tuple[Floats, Posterior]:
        V = self.sample_visible(chains, rng)
        posterior = self.posterior(V)
        chains[:] = sample_bernoulli(posterior.means, rng)
        return V, posterior
