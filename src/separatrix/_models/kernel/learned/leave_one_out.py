"""The leave-one-out error of kernel ridge on one batch of rows, and its gradient.

Let A = K + diag(noise), P = A⁻¹ and C = PY. Left out, row i has the residual r_i = c_i / P_ii
(Rasmussen and Williams, Gaussian Processes for Machine Learning, section 5.4.2). A change dA gives
dP = −P dA P. So for a loss whose gradient in the residuals is E, with e_i = E_i / P_ii,

    ∂loss/∂A = P (diag(e_i · r_i) P − e Cᵀ).

The rest is the chain rule through the kernel of `kernel.py`. It works in the float type given.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from separatrix._core.types import Array
from separatrix._models.kernel.learned.cityblock import add_distances, distance_gradient
from separatrix._models.kernel.learned.kernel import MAX_DISTANCE, SMOOTHING
from separatrix._numerics import cholesky


class Batch(NamedTuple):
    """A batch of rows in the kernel's coordinates, or the gradient of the loss in each part."""

    euclidean: Array
    cityblock: Array
    power: float
    noise: Array


def loss_gradient(batch: Batch, Y: Array, derivative: Callable[[Array], Array]) -> Batch | None:
    """`derivative` takes the residuals, and returns E. Return None if rounding made A singular."""
    Z, V, power, noise = batch
    Z, diagonal = Z - Z.mean(axis=0), slice(None, None, len(Z) + 1)
    norms = np.einsum("ij,ij->i", Z, Z) + SMOOTHING / 2
    squares = (-2 * Z) @ Z.T
    squares += norms
    squares += norms[:, None]
    np.maximum(squares, SMOOTHING, out=squares)
    squares.flat[diagonal] = SMOOTHING
    logs = np.log(squares)
    powers = np.exp(logs * (power / 2))
    K, V_transposed = powers.copy(), V.T.copy()
    add_distances(V, V_transposed, K)
    np.exp(np.negative(np.minimum(K, MAX_DISTANCE, out=K), out=K), out=K)

    A = K.copy()
    A.flat[diagonal] += noise
    if not cholesky.factor(A):
        return None
    inverse = cholesky.inverse_of_factor(A)
    P = inverse.T @ inverse
    C, pivots = P @ Y, P.diagonal()[:, None]
    residuals = C / pivots
    E = (derivative(residuals) / pivots).astype(Z.dtype)
    G = np.einsum("ij,ij->i", E, residuals)[:, None] * P
    G -= np.dot(E, C.T)
    G = P @ G
    by_noise = G.diagonal().copy()

    # A distance appears twice in A. G becomes the negative gradient in each distance.
    G = (G + G.T) * K
    by_cityblock = np.empty_like(V)
    distance_gradient(V_transposed, G, by_cityblock)
    G *= powers
    by_power = -float(np.vdot(G, logs)) / 4
    G.flat[diagonal] = 0
    G /= squares
    by_euclidean = power * (G @ Z - G.sum(axis=1, keepdims=True) * Z)
    return Batch(by_euclidean, -by_cityblock, by_power, by_noise)
