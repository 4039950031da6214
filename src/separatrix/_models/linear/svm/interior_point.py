"""The hinge loss by an interior-point method, whose accuracy depends on neither C nor the units."""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats
from separatrix._models.linear.newton.design import Design
from separatrix._models.linear.newton.problem import Problem
from separatrix._numerics.interior_point import (
    FeatureSystem,
    KernelSystem,
    Solution,
    interior_point,
)
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.background import run_interruptibly

_MAX_SYSTEM = 3000


def is_affordable(design: Design) -> bool:
    return min(design.shape) <= _MAX_SYSTEM


def solve_exactly(problem: Problem, sign: Floats, max_steps: int) -> Solution:
    """Return the dual variables α y, and θ for Z."""
    design, monitor, (n, width) = problem.design, problem.monitor, problem.design.shape
    # With one scale for all columns, the problem is l2 × (½‖θ‖² + Σ upper × hinge).
    common = design.scale.max() if len(design.scale) else 1.0
    rescale, l2 = design.scale / common, max(problem.strength / common / common, 1e-290)
    Z, upper = design.matrix[:, : len(rescale)] * rescale, problem.w / l2
    lo, hi = np.minimum(sign * upper, 0), np.maximum(sign * upper, 0)
    if not design.intercept:
        # An extra row of zeros, with a wide box, absorbs Σ β and so holds the intercept at 0.
        zeros, box = np.zeros((1, width)), 2 * upper.sum()
        Z = sparse.vstack([Z, zeros]) if sparse.issparse(Z) else np.vstack([Z, zeros])
        sign, lo, hi = np.append(sign, 0.0), np.append(lo, -box), np.append(hi, box)
    if width <= max(n, 100):
        beta, theta, steps = interior_point(FeatureSystem(Z), sign, lo, hi, 0.0, max_steps, monitor)
    else:
        K = run_interruptibly(n, lambda: to_dense_or_csr(Z @ Z.T, as_sparse=False))
        # With Σ β = 0 a constant changes nothing, but it restores the rank lost to centring.
        system = KernelSystem(K + (K.diagonal().mean() or 1.0) / n)
        beta, last, steps = interior_point(system, sign, lo, hi, 0.0, max_steps, monitor)
        theta = np.append(beta @ Z, last)
    return Solution(l2 * beta[:n], (theta * np.append(rescale, 1.0))[:width], steps)
