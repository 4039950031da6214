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
from separatrix._models.neural.losses import Hessians, Targets, loss_and_gradient
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.threads import parallel_map

T = TypeVar("T")
R = TypeVar("R")

_BLOCK_ELEMENTS = 2**18
_JACOBIAN_ELEMENTS = 2**20


def _blocks(X: Matrix, widths: Sequence[int]) -> list[slice]:
    size = max(_BLOCK_ELEMENTS // sum(widths[sparse.issparse(X) :]), 512)
    return [slice(start, start + size) for start in range(0, X.shape[0], size)]


def _ordered_map(function: Callable[[T], R], items: Sequence[T], threads: int) -> Iterator[R]:
    """Yield results in order, holding few at a time. Callers check them for overflow."""

    def ignoring_overflow(item: T) -> R:
        with np.errstate(all="ignore"):
            return function(item)

    for start in range(0, len(items), 4 * threads):
        yield from parallel_map(ignoring_overflow, items[start : start + 4 * threads], threads)


def _forward(network: Network, X: Matrix, rows: slice) -> list[Matrix]:
    return network.forward(X[rows].astype(network.theta.dtype, copy=False))


def scores(network: Network, X: Matrix, threads: int = 1) -> Floats:
    blocks = _blocks(X, network.widths)
    return np.concatenate(
        list(_ordered_map(lambda rows: _forward(network, X, rows)[-1], blocks, threads))
    )


@dataclass(frozen=True)
class Objective:
    X: Matrix  # as `Network.inputs` gives it
    targets: Targets
    weights: Floats  # of the samples; above zero, with mean 1
    penalty: float  # λ
    threads: int = 1

    def evaluate(self, network: Network) -> tuple[float, Floats]:
        """Return the value and gradient. Products are in the network's type, sums in float64."""
        dtype, n = network.theta.dtype, len(self.weights)
        negligible = np.sqrt(np.finfo(dtype).tiny)

        def of_block(rows: slice) -> tuple[float, Floats]:
            values = _forward(network, self.X, rows)
            y = self.targets.dense_rows(rows, network.widths[-1]).astype(dtype, copy=False)
            losses, delta = loss_and_gradient(self.targets.loss, values[-1], y)
            delta *= self.weights[rows, None].astype(dtype)
            delta[np.abs(delta) < negligible] = 0  # Denormal numbers would slow the products.
            positions = None if network.embedding is None else self.X[rows]
            return float(losses @ self.weights[rows]), network.backward(values, delta, positions)

        value, gradient = 0.0, np.zeros(len(network.theta))
        with np.errstate(all="ignore"):
            for loss, part in _ordered_map(of_block, _blocks(self.X, network.widths), self.threads):
                value += loss
                gradient += part
            W = network.without_biases().astype(np.float64, copy=False)
            return value / n + self.penalty * float(W @ W) / 2, gradient / n + self.penalty * W


class GaussNewton:
    """G = Σ s Jᵀ H J / Σ s + λ on the weights: the generalised Gauss-Newton matrix."""

    def __init__(self, objective: Objective, network: Network) -> None:
        def of_block(rows: slice) -> tuple[list[Matrix], Hessians, Floats]:
            values = _forward(network, objective.X, rows)
            weights = objective.weights[rows, None] / len(objective.weights)
            return values, Hessians(objective.targets.loss, values[-1]), weights

        self._network, self._threads = network, objective.threads
        self._blocks = list(
            _ordered_map(of_block, _blocks(objective.X, network.widths), self._threads)
        )
        self._l2 = (
            objective.penalty * network.with_theta(np.ones_like(network.theta)).without_biases()
        )

    def times(self, direction: Floats) -> Floats:
        def of_block(block: tuple[list[Matrix], Hessians, Floats]) -> Floats:
            values, hessians, weights = block
            change = self._network.jacobian_product(values, direction)
            return self._network.backward(values, weights * hessians.times(change))

        return np.asarray(
            sum(_ordered_map(of_block, self._blocks, self._threads), self._l2 * direction)
        )

    def matrix(self, check: Callable[[], None] = lambda: None) -> Floats:
        """Return G itself, calling `check` between slices of the work."""
        size = max(_JACOBIAN_ELEMENTS // len(self._l2), 1)

        def of_block(block: tuple[list[Matrix], Hessians, Floats]) -> Floats:
            values, hessians, weights = block
            G = np.zeros((len(self._l2),) * 2)
            for k in range(self._network.widths[-1]):
                root = np.sqrt(weights) * hessians.root(k)
                for start in range(0, len(root), size):
                    check()
                    rows = slice(start, start + size)
                    J = self._jacobian([x[rows] for x in values], root[rows])
                    G += J.T @ J
            return G

        return np.asarray(
            sum(_ordered_map(of_block, self._blocks, self._threads), np.diag(self._l2))
        )

    def _jacobian(self, values: list[Matrix], delta: Floats) -> Floats:
        """Return Jᵀδ for each row separately."""
        parts: list[Floats] = []
        for i, layer_delta in self._network.deltas(values, delta):
            x = to_dense_or_csr(values[i], as_sparse=False)
            parts = [
                (x[:, :, None] * layer_delta[:, None, :]).reshape(len(layer_delta), -1),
                layer_delta,
                *parts,
            ]
        return np.hstack(parts)
