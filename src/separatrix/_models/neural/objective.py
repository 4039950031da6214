"""A network's objective, Σ s loss / Σ s + ½ λ Σ ‖W‖², with its gradient and Gauss-Newton matrix.

Rows go in blocks whose size depends only on the shapes, so no result depends on the threads.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Matrix
from separatrix._models.neural.layers import Network
from separatrix._models.neural.losses import Hessians, Targets, loss_and_slope
from separatrix._numerics.rows import in_layout
from separatrix._runtime.threads import parallel_map

T = TypeVar("T")
R = TypeVar("R")

_BLOCK_NUMBERS = 2**18
_JACOBIAN_NUMBERS = 2**20


def _blocks(X: Matrix, widths: Sequence[int]) -> list[slice]:
    size = max(_BLOCK_NUMBERS // sum(widths[sparse.issparse(X) :]), 512)
    return [slice(start, start + size) for start in range(0, X.shape[0], size)]


def _each(function: Callable[[T], R], items: Sequence[T], threads: int) -> Iterator[R]:
    """Yield results in order, holding few at a time. Callers check them for overflow."""

    def quietly(item: T) -> R:
        with np.errstate(all="ignore"):
            return function(item)

    for start in range(0, len(items), 4 * threads):
        yield from parallel_map(quietly, items[start : start + 4 * threads], threads)


def _forward(network: Network, X: Matrix, rows: slice) -> list[Matrix]:
    return network.forward(X[rows].astype(network.theta.dtype, copy=False))


def scores(network: Network, X: Matrix, threads: int = 1) -> Floats:
    blocks = _blocks(X, network.widths)
    return np.concatenate(list(_each(lambda rows: _forward(network, X, rows)[-1], blocks, threads)))


@dataclass(frozen=True)
class Objective:
    X: Matrix
    targets: Targets
    weights: Floats  # above zero, with mean 1
    penalty: float  # λ
    threads: int = 1

    def evaluate(self, network: Network) -> tuple[float, Floats]:
        """Return the value and gradient. Products are in the network's type, sums in float64."""
        dtype, n = network.theta.dtype, len(self.weights)
        negligible = np.sqrt(np.finfo(dtype).tiny)

        def of_block(rows: slice) -> tuple[float, Floats]:
            values = _forward(network, self.X, rows)
            y = self.targets.spelt_out(rows, network.widths[-1]).astype(dtype, copy=False)
            losses, delta = loss_and_slope(self.targets.loss, values[-1], y)
            delta *= self.weights[rows, None].astype(dtype)
            delta[np.abs(delta) < negligible] = 0  # Denormal numbers would slow the products.
            return float(losses @ self.weights[rows]), network.backward(values, delta)

        value, gradient = 0.0, np.zeros(len(network.theta))
        with np.errstate(all="ignore"):
            for loss, part in _each(of_block, _blocks(self.X, network.widths), self.threads):
                value += loss
                gradient += part
            W = network.without_biases().astype(np.float64, copy=False)
            return value / n + self.penalty * float(W @ W) / 2, gradient / n + self.penalty * W


class GaussNewton:
    """G = Σ s Jᵀ H J / Σ s + λ on the weights: the Hessian, less the curvature of the scores."""

    def __init__(self, objective: Objective, network: Network) -> None:
        def of_block(rows: slice) -> tuple[list[Matrix], Hessians, Floats]:
            values = _forward(network, objective.X, rows)
            shares = objective.weights[rows, None] / len(objective.weights)
            return values, Hessians(objective.targets.loss, values[-1]), shares

        self._network, self._threads = network, objective.threads
        self._blocks = list(_each(of_block, _blocks(objective.X, network.widths), self._threads))
        self._ridge = objective.penalty * network.at(np.ones_like(network.theta)).without_biases()

    def times(self, direction: Floats) -> Floats:
        def of_block(block: tuple[list[Matrix], Hessians, Floats]) -> Floats:
            values, hessians, shares = block
            change = self._network.tangent(values, direction)
            return self._network.backward(values, shares * hessians.times(change))

        return np.asarray(
            sum(_each(of_block, self._blocks, self._threads), self._ridge * direction)
        )

    def matrix(self, check: Callable[[], None] = lambda: None) -> Floats:
        """Return G itself, calling `check` between slices of the work."""
        size = max(_JACOBIAN_NUMBERS // len(self._ridge), 1)

        def of_block(block: tuple[list[Matrix], Hessians, Floats]) -> Floats:
            values, hessians, shares = block
            G = np.zeros((len(self._ridge),) * 2)
            for k in range(self._network.widths[-1]):
                root = np.sqrt(shares) * hessians.root(k)
                for start in range(0, len(root), size):
                    check()
                    rows = slice(start, start + size)
                    J = self._jacobian([x[rows] for x in values], root[rows])
                    G += J.T @ J
            return G

        return np.asarray(sum(_each(of_block, self._blocks, self._threads), np.diag(self._ridge)))

    def _jacobian(self, values: list[Matrix], delta: Floats) -> Floats:
        """Return Jᵀδ for each row separately."""
        parts: list[Floats] = []
        for i, own in self._network.deltas(values, delta):
            x = in_layout(values[i], as_sparse=False)
            parts = [(x[:, :, None] * own[:, None, :]).reshape(len(own), -1), own, *parts]
        return np.hstack(parts)
