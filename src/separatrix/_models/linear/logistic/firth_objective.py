"""Firth's objective: the negative log-likelihood, less ½ log det of the Fisher information I.

The first class is the reference, so θ has a line for each of the others. For a row z with
probabilities p, let M_ce = zᵀ (I⁻¹)_ce z and u = diag(M) − 2 M p. Then the derivative of
½ log det I in the row's score c is ½ w p_c (u_c − pᵀu).
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.curvature import Hessians
from separatrix._models.linear.newton.design import Design
from separatrix._models.linear.newton.losses import Softmax
from separatrix._models.linear.newton.products import moments_of
from separatrix._numerics.rows import in_layout

_BLOCK_NUMBERS = 2**19


class FirthPoint(NamedTuple):
    objective: float  # with I in the units of X
    gradient: Floats
    covariance: Floats  # I⁻¹

    @property
    def residual(self) -> float:
        """The length of a scoring step, in standard errors. It does not depend on any units."""
        g = self.gradient.ravel()
        return float(np.sqrt(max(float(g @ self.covariance @ g), 0.0)))


def with_reference(lines: Floats) -> Floats:
    """Put the reference class's line of zeros first."""
    return np.vstack([np.zeros(lines.shape[1]), lines])


def inverse_information(design: Design, curvature: Floats) -> tuple[Floats, float] | None:
    """Return I⁻¹ and log det I from the softmax's curvature, or None if I is singular."""
    width = design.shape[1]
    information = Hessians(design.rows).whole(curvature)[width:, width:]
    if width == 0:
        return information, 0.0
    L, failed = linalg.lapack.dpotrf(information, lower=True)
    if failed:
        return None
    lower = linalg.lapack.dpotri(L, lower=True)[0]
    inverse = lower + np.tril(lower, -1).T
    return (inverse, 2 * float(np.log(L.diagonal()).sum())) if np.isfinite(inverse).all() else None


def firth_point(design: Design, scores: Floats, y: Ints, w: Floats) -> FirthPoint | None:
    """Evaluate at these scores of the other classes. None stands for an infinite objective."""
    (m, n), width = scores.shape, design.shape[1]
    loss, pull, curvature = Softmax().expand(with_reference(scores), y, w)
    if not np.isfinite(loss) or (found := inverse_information(design, curvature)) is None:
        return None
    covariance, log_det = found
    p, u = curvature[1:] / np.sqrt(w), np.empty((m, n))
    step = max(_BLOCK_NUMBERS // max(m * width, 1), 1)
    for start in range(0, n, step):
        block = slice(start, start + step)
        Z = in_layout(design.matrix[block], as_sparse=False)
        for c in range(m):
            half = (Z @ covariance[c * width : (c + 1) * width]).reshape(len(Z), m, width)
            M = np.einsum("kej,kj->ek", half, Z)
            u[c, block] = M[c] - 2 * (M * p[:, block]).sum(axis=0)
    adjustment = w * p * (u - (p * u).sum(axis=0)) / 2
    log_volume = np.log(design.scale).sum()
    if design.mixing is not None:
        log_volume -= np.linalg.slogdet(design.mixing)[1]
    objective = loss - log_det / 2 - m * log_volume
    return FirthPoint(float(objective), -moments_of(design.rows, pull[1:] + adjustment), covariance)
