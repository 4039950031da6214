"""What every Boltzmann machine offers to the solvers.

The visible units are v = (x, e(y)): inputs in [0, 1], then a one-hot label, which may be absent.
p̃(v) is the sum of the weights of the states (v, h), and p(v) = p̃(v) / Z.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._numerics.rows import in_layout
from separatrix._runtime.threads import parallel_map, single_threaded_blas

R = TypeVar("R")

# Enumeration goes as far as this many states.
MOST_STATES = 2**20
_BLOCK_NUMBERS = 2**19


class Posterior(NamedTuple):
    """The hidden units given each row: their means, and where enumerated, each state's chance."""

    means: Floats
    chances: Floats | None = None


class Machine(ABC):
    """All parameters are views of the one vector `theta`. A gradient is a machine too."""

    theta: Floats
    visible_bias: Floats
    hidden_bias: Floats
    weights: Floats  # visible × hidden

    def __init__(self, inputs: int, labels: int, hidden: int) -> None:
        self.inputs, self.labels, self.hidden = inputs, labels, hidden
        self.visible = inputs + labels

    def blank(self) -> Self:
        return type(self)(self.inputs, self.labels, self.hidden)

    @property
    def visible_states(self) -> int:
        return max(self.labels, 1) << self.inputs

    @property
    def numbers_per_row(self) -> int:
        """About how much memory and work a row of data takes."""
        return self.visible + self.hidden * max(self.labels, 1)

    def blocks(self, rows: int) -> Iterator[slice]:
        """Cut that many rows into pieces that are small in memory and quickly done."""
        step = max(_BLOCK_NUMBERS // self.numbers_per_row, 1)
        return (slice(start, min(start + step, rows)) for start in range(0, rows, step))

    def map_blocks(self, rows: int, function: Callable[[slice], R], threads: int) -> list[R]:
        with single_threaded_blas():
            return parallel_map(function, list(self.blocks(rows)), threads)

    def map_rows(self, function: Callable[[Floats], Floats], X: Matrix, threads: int) -> Floats:
        """Apply `function` to dense float64 blocks of X, and join the results."""
        parts = self.map_blocks(X.shape[0], lambda block: function(dense_rows(X, block)), threads)
        return np.concatenate(parts)

    def joined(self, X: Floats, codes: Ints) -> Floats:
        """Return the visible units of inputs X with these labels."""
        if not self.labels:
            return X
        V = np.zeros((len(X), self.visible), X.dtype)
        V[:, : self.inputs] = X
        V[np.arange(len(X)), self.inputs + codes] = 1
        return V

    def numbered_visibles(self, numbers: Ints) -> Floats:
        return self.joined(bit_patterns(numbers, self.inputs), numbers >> self.inputs)

    def log_partition(self, gradient: Self | None = None, scale: float = 1.0) -> float:
        """Return log Z by enumeration, and add `scale` times its derivatives to `gradient`."""
        chances, log_z = self.visible_chances()
        if gradient is not None:
            for block in self.blocks(len(chances)):
                V = self.numbered_visibles(np.arange(block.start, block.stop))
                self.add_moments(gradient, V, self.posterior(V), scale * chances[block])
        return log_z

    def visible_chances(self) -> tuple[Floats, float]:
        """Return p(v) for every numbered visible state, and log Z."""
        numbers = np.arange(self.visible_states)
        logs = [
            self.log_weights(self.numbered_visibles(numbers[b])) for b in self.blocks(len(numbers))
        ]
        chances, log_z = softmax(np.concatenate(logs)[None])
        return chances[0], float(log_z[0])

    def largest_derivative(self, gradient: Floats) -> float:
        """Return the largest derivative in any one parameter, given those in `theta`."""
        return float(np.abs(gradient).max())

    @property
    @abstractmethod
    def states_to_enumerate(self) -> int:
        """The number of terms in an exact Z."""

    @abstractmethod
    def log_weights(self, V: Floats) -> Floats:
        """Return log p̃(v) for each row."""

    @abstractmethod
    def class_scores(self, X: Floats) -> Floats:
        """Return log p̃(x, e(k)) for each row and class, less a term that the classes share."""

    @abstractmethod
    def posterior(self, V: Floats) -> Posterior: ...

    @abstractmethod
    def add_moments(self, gradient: Self, V: Floats, given: Posterior, shares: Floats) -> None:
        """Add the derivatives of Σ share × log p̃(v) to `gradient`."""

    @abstractmethod
    def add_label_gradient(self, gradient: Self, X: Floats, codes: Ints, shares: Floats) -> float:
        """Return −Σ share × log p(y | x), and add its derivatives to `gradient`."""

    @abstractmethod
    def chains_at(self, V: Floats, given: Posterior, rng: np.random.Generator) -> Floats:
        """Return the states of Gibbs chains that start at these rows."""

    @abstractmethod
    def advance(self, chains: Floats, rng: np.random.Generator) -> tuple[Floats, Posterior]:
        """Take the chains through one Gibbs sweep, in place, and return where they are."""


def label_loss(scores: Floats, codes: Ints, shares: Floats) -> tuple[float, Floats]:
    """Return −Σ share × log p(y | x), and its derivatives in the class scores."""
    rows = np.arange(len(scores))
    slopes, log_sums = softmax(scores)
    slopes[rows, codes] -= 1
    return float(shares @ (log_sums - scores[rows, codes])), slopes * shares[:, None]


def softmax(scores: Floats) -> tuple[Floats, Floats]:
    """Return each row's probabilities, and the logarithm of its sum of exponentials."""
    top = scores.max(axis=1, keepdims=True)
    p = np.exp(scores - top)
    total = p.sum(axis=1, keepdims=True)
    p /= total
    return p, (top + np.log(total))[:, 0]


def bit_patterns(numbers: Ints, units: int) -> Floats:
    """Return the states of that many units whose binary digits spell `numbers`."""
    return ((numbers[:, None] >> np.arange(units)) & 1).astype(np.float64)


def dense_rows(X: Matrix, rows: Ints | slice, dtype: Any = np.float64) -> Floats:
    return np.asarray(np.require(in_layout(X[rows], as_sparse=False), dtype, ["C", "W"]))
