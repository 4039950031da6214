"""The interface between a Boltzmann machine and its solvers.

The visible units are v = (x, e(y)): inputs in [0, 1], then a one-hot label, which may be absent.
p̃(v) = Σ_h exp(−energy(v, h)) is the unnormalised probability, and p(v) = p̃(v) / Z.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.threads import parallel_map, single_threaded_blas

R = TypeVar("R")

# The largest number of states that is summed by enumeration.
MAX_STATES = 2**20
_BLOCK_ELEMENTS = 2**19


class Posterior(NamedTuple):
    """p(h | v) for each row: the means and, if they are enumerated, the states' probabilities."""

    means: Floats
    probs: Floats | None = None


class Machine(ABC):
    """All parameters are views of the one vector `theta`. A gradient is a machine too."""

    theta: Floats
    visible_bias: Floats
    hidden_bias: Floats
    weights: Floats  # visible × hidden

    def __init__(self, inputs: int, labels: int, hidden: int) -> None:
        self.inputs, self.labels, self.hidden = inputs, labels, hidden
        self.visible = inputs + labels

    def zeros_like(self) -> Self:
        return type(self)(self.inputs, self.labels, self.hidden)

    @property
    def visible_states(self) -> int:
        return max(self.labels, 1) << self.inputs

    @property
    def elements_per_row(self) -> int:
        """About how much memory and work a row of data takes."""
        return self.visible + self.hidden * max(self.labels, 1)

    def blocks(self, rows: int) -> Iterator[slice]:
        """Split that many rows into blocks that take little memory and time."""
        step = max(_BLOCK_ELEMENTS // self.elements_per_row, 1)
        return (slice(start, min(start + step, rows)) for start in range(0, rows, step))

    def map_blocks(self, rows: int, function: Callable[[slice], R], threads: int) -> list[R]:
        with single_threaded_blas():
            return parallel_map(function, list(self.blocks(rows)), threads)

    def map_rows(self, function: Callable[[Floats], Floats], X: Matrix, threads: int) -> Floats:
        """Apply `function` to dense float64 blocks of X, and join the results."""
        parts = self.map_blocks(X.shape[0], lambda block: function(dense_rows(X, block)), threads)
        return np.concatenate(parts)

    def with_labels(self, X: Floats, codes: Ints) -> Floats:
        """Return the visible units of inputs X with these labels."""
        if not self.labels:
            return X
        V = np.zeros((len(X), self.visible), X.dtype)
        V[:, : self.inputs] = X
        V[np.arange(len(X)), self.inputs + codes] = 1
        return V

    def visible_states_at(self, numbers: Ints) -> Floats:
        return self.with_labels(bit_patterns(numbers, self.inputs), numbers >> self.inputs)

    def log_partition(self, gradient: Self | None = None, scale: float = 1.0) -> float:
        """Return log Z by enumeration, and add `scale` times its derivatives to `gradient`."""
        probs, log_z = self.visible_distribution()
        if gradient is not None:
            for block in self.blocks(len(probs)):
                V = self.visible_states_at(np.arange(block.start, block.stop))
                self.add_moments(gradient, V, self.posterior(V), scale * probs[block])
        return log_z

    def visible_distribution(self) -> tuple[Floats, float]:
        """Return p(v) for every visible state, by its index, and log Z."""
        numbers = np.arange(self.visible_states)
        logs = [
            self.unnormalised_log_prob(self.visible_states_at(numbers[b]))
            for b in self.blocks(len(numbers))
        ]
        probs, log_z = softmax(np.concatenate(logs)[None])
        return probs[0], float(log_z[0])

    def largest_derivative(self, gradient: Floats) -> float:
        """Return the largest derivative in any one parameter, given those in `theta`."""
        return float(np.abs(gradient).max())

    @property
    @abstractmethod
    def states_to_enumerate(self) -> int:
        """The number of terms in an exact Z."""

    @abstractmethod
    def unnormalised_log_prob(self, V: Floats) -> Floats:
        """Return log p̃(v) for each row."""

    @abstractmethod
    def class_logits(self, X: Floats) -> Floats:
        """Return log p̃(x, e(k)) for each row and class, less a term that the classes share."""

    @abstractmethod
    def posterior(self, V: Floats) -> Posterior: ...

    @abstractmethod
    def add_moments(
        self, gradient: Self, V: Floats, posterior: Posterior, row_weights: Floats
    ) -> None:
        """Add the derivatives of Σ weight × log p̃(v) to `gradient`."""

    @abstractmethod
    def add_label_gradient(
        self, gradient: Self, X: Floats, codes: Ints, row_weights: Floats
    ) -> float:
        """Return −Σ weight × log p(y | x), and add its derivatives to `gradient`."""

    @abstractmethod
    def start_chains(self, V: Floats, posterior: Posterior, rng: np.random.Generator) -> Floats:
        """Return the states of Gibbs chains that start at these rows."""

    @abstractmethod
    def gibbs_step(self, chains: Floats, rng: np.random.Generator) -> tuple[Floats, Posterior]:
        """Take the chains through one Gibbs sweep, in place, and return the sample."""


def label_loss(scores: Floats, codes: Ints, row_weights: Floats) -> tuple[float, Floats]:
    """Return −Σ weight × log p(y | x), and its derivatives in the class scores."""
    rows = np.arange(len(scores))
    derivatives, log_sums = softmax(scores)
    derivatives[rows, codes] -= 1
    return float(row_weights @ (log_sums - scores[rows, codes])), derivatives * row_weights[:, None]


def softmax(scores: Floats) -> tuple[Floats, Floats]:
    """Return each row's probabilities, and the logarithm of its sum of exponentials."""
    top = scores.max(axis=1, keepdims=True)
    p = np.exp(scores - top)
    total = p.sum(axis=1, keepdims=True)
    p /= total
    return p, (top + np.log(total))[:, 0]


def bit_patterns(numbers: Ints, units: int) -> Floats:
    """Return the lowest `units` binary digits of each number, as a row."""
    return ((numbers[:, None] >> np.arange(units)) & 1).astype(np.float64)


def dense_rows(X: Matrix, rows: Ints | slice, dtype: Any = np.float64) -> Floats:
    return np.asarray(np.require(to_dense_or_csr(X[rows], as_sparse=False), dtype, ["C", "W"]))
