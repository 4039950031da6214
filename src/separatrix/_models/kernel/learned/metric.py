"""The kernel as a function of one vector θ, and the chain rule back to θ.

Positive quantities are exponentials of sums of parts. A part that many share learns from little
data, and a part of their own lets each differ where the data insists. Every part has a Gaussian
prior with mean zero.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.special import expit

from separatrix._core.types import Array, Floats, Ints
from separatrix._models.kernel.learned.kernel import LearnedKernel
from separatrix._models.kernel.learned.leave_one_out import Batch
from separatrix._models.kernel.learned.warps import SEGMENTS, Grid

T = TypeVar("T")

_RANK, _BUMPS = 12, 5
_FIRST_PROJECTION = 0.1  # the standard deviation of W at the start
_RANGE = 3.5  # of a warp before it is scaled. A uniform column then has a variance of 1.
_LEAST_NOISE = 1e-3  # keeps a batch's matrix positive definite in float32


class Parts(NamedTuple, Generic[T]):
    scales: T  # the log scale of each group of columns
    levels: T  # added for each indicator
    cityblock: T  # each group's log weight in the city-block distance
    linearity: T  # a warp follows its column's ranks at −½, and its values at ½
    bumps: T  # smooth changes to the logs of a warp's rises
    rises: T  # changes to each one
    projection: T  # W
    shared: T  # the log widths of the two distances, the logit of q − 1, and the log noise


# The precisions of the priors, and the learning rates.
_PRECISIONS = Parts(2.5, 5.0, 5.0, 2.5, 5.0, 5.0, 10.0, 0.02)
_RATES = Parts(0.15, 0.075, 0.15, 0.075, 0.15, 0.075, 0.03, 0.15)
_SHRINKAGE = 0.03


def _bumps() -> Floats:
    offsets = np.arange(SEGMENTS) - np.linspace(0, SEGMENTS - 1, _BUMPS)[:, None]
    bumps = np.exp(-0.5 * (6 * offsets / SEGMENTS) ** 2)
    return np.asarray(bumps / np.linalg.norm(bumps, axis=0))


class Metric:
    """`parts` are views of `theta`. Columns are in the grid's order: numbers, then indicators."""

    def __init__(self, grid: Grid, weights: Floats, rng: np.random.Generator) -> None:
        self.grid, self.weights, self.bumps = grid, weights, _bumps()
        p, d, groups = len(grid.numbers), len(grid.groups), int(grid.groups[-1]) + 1
        shapes = (groups, d - p, groups, p, (p, _BUMPS), (p, SEGMENTS), (d, min(d, _RANK)), 4)
        sizes = [int(np.prod(shape)) for shape in shapes]

        def parts_of(vector: Floats) -> Parts[Floats]:
            pieces = zip(np.split(vector, np.cumsum(sizes)[:-1]), shapes, strict=True)
            return Parts(*(piece.reshape(shape) for piece, shape in pieces))

        self.theta, self.rates = np.zeros(sum(sizes)), np.repeat(_RATES, sizes)
        self.parts, self.precisions = parts_of(self.theta), np.repeat(_PRECISIONS, sizes)
        # A few directions may be learned freely. More of them overfit, and sooner in a wide table.
        parts_of(self.precisions).projection[:] *= 1 + _SHRINKAGE * d * np.arange(min(d, _RANK))
        self.parts.projection[:] = rng.normal(0, _FIRST_PROJECTION, self.parts.projection.shape)

    def batch(
        self, rows: Ints, dtype: type = np.float32
    ) -> tuple[Batch, Callable[[Batch], Floats]]:
        """Return these rows' coordinates, and a map from a gradient in them to that in θ."""
        grid, p = self.grid, len(self.grid.numbers)
        rises, scales, weights, power, noise = self._values()
        starts = rises.cumsum(axis=1) - rises - _RANGE / 2
        segments, fractions = grid.segments[rows].astype(np.intp), grid.fractions[rows]
        warped = starts.take(segments) + fractions * rises.take(segments)
        U: Array = np.hstack([warped, grid.levels[rows]], dtype=dtype) * scales.astype(dtype)
        W: Array = self.parts.projection.astype(dtype)
        weights = weights.astype(dtype)
        noises = noise / self.weights[rows].clip(1e-12)
        V = U * weights

        def to_theta(by: Batch) -> Floats:
            by_projected = by.euclidean[:, len(W) :]
            by_U = by.euclidean[:, : len(W)] + by_projected @ W.T + by.cityblock * weights
            by_scales = np.einsum("ij,ij->j", by_U, U).astype(float)
            by_weights = np.einsum("ij,ij->j", by.cityblock, V).astype(float)
            # A rise lifts the cells of its own segment in part, and those above it in full.
            by_warped, cells = by_U[:, :p] * scales[:p], segments.ravel()
            whole, partial = (
                np.bincount(cells, terms.ravel(), rises.size).reshape(rises.shape)
                for terms in (by_warped, by_warped * fractions)
            )
            by_logs = rises * (partial + whole.sum(axis=1, keepdims=True) - whole.cumsum(axis=1))
            by_logs -= rises * by_logs.sum(axis=1, keepdims=True) / _RANGE
            shared = by_scales.sum() - by_weights.sum(), by_weights.sum()
            gradient = Parts(
                np.bincount(grid.groups, by_scales),
                by_scales[p:],
                np.bincount(grid.groups, by_weights),
                (by_logs * grid.log_widths).sum(axis=1),
                by_logs @ self.bumps.T,
                by_logs,
                U.T @ by_projected,
                np.array([*shared, by.power * (power - 1) * (2 - power), by.noise @ noises]),
            )
            return np.concatenate(gradient, axis=None)

        return Batch(np.hstack([U, U @ W]), V, power, noises + _LEAST_NOISE), to_theta

    def kernel(self, columns: Ints) -> tuple[LearnedKernel, float]:
        """Return the kernel, for a grid made of these columns, and the noise at weight 1."""
        grid = self.grid
        rises, scales, weights, power, noise = self._values()
        heights = np.zeros(grid.knots.shape)
        heights[: len(rises), 1:] = rises.cumsum(axis=1)
        heights[: len(rises)] -= _RANGE / 2
        heights[len(rises) :, -1] = np.diff(grid.knots[grid.indicators, -2:] / 2)[:, 0] > 0
        back = np.argsort(np.append(grid.numbers, grid.indicators))
        parts = (heights * scales[:, None])[back], self.parts.projection[back], weights[back]
        return LearnedKernel(columns, grid.knots, *parts, power), noise + _LEAST_NOISE

    def _values(self) -> tuple[Floats, Floats, Floats, float, float]:
        """Return the warps' rises, the columns' scales and city-block weights, q and the noise."""
        grid, parts = self.grid, self.parts
        width, cityblock, power, noise = parts.shared.tolist()
        logs = (0.5 + parts.linearity[:, None]) * grid.log_widths + parts.bumps @ self.bumps
        rises = np.exp(logs + parts.rises)
        rises *= _RANGE / rises.sum(axis=1, keepdims=True)
        # At θ = 0, distances are of the same size however many groups there are.
        root = len(parts.scales) ** 0.5
        scales = np.exp(parts.scales[grid.groups] + width) / (3 * root)
        scales[len(rises) :] *= np.exp(parts.levels)
        weights = np.exp(parts.cityblock[grid.groups] + cityblock - width) / (2 * root)
        return rises, scales, weights, 1 + float(expit(power)), float(np.exp(noise - 2))
