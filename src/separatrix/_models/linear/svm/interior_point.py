"""The hinge loss by an interior-point method, which is exact whatever C and the units."""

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
from separatrix._numerics.rows import in_layout
from separatrix._runtime.background import factoring

_LARGEST_SYSTEM = 3000


def is_affordable(design: Design) -> bool:
    return min(design.shape) <= _LARGEST_SYSTEM


def solve_exactly(problem: Problem, sign: Floats, max_steps: int) -> Solution:
    """Return the pulls α y, and θ for Z."""
    design, monitor, (n, width) = problem.design, problem.monitor, problem.design.shape
    # With one scale for all columns, the problem is l2 × (½‖θ‖² + Σ top × hinge).
    common = design.scale.max() if len(design.scale) else 1.0
    stretch, l2 = design.scale / common, max(problem.strength / common / common, 1e-290)
    Z, top = design.matrix[:, : len(stretch)] * stretch, problem.w / l2
    lo, hi = np.minimum(sign * top, 0), np.maximum(sign * top, 0)
    if not design.intercept:
        # A row of zeros with room to spare takes up Σ β, and holds the intercept at its target, 0.
        zeros, room = np.zeros((1, width)), 2 * top.sum()
        Z = sparse.vstack([Z, zeros]) if sparse.issparse(Z) else np.vstack([Z, zeros])
        sign, lo, hi = np.append(sign, 0.0), np.append(lo, -room), np.append(hi, room)
    if width <= max(n, 100):
        beta, theta, steps = interior_point(FeatureSystem(Z), sign, lo, hi, 0.0, max_steps, monitor)
    else:
        K = factoring(n, lambda: in_layout(Z @ Z.T, as_sparse=False))
        # With Σ β = 0 a constant changes nothing, but it gives K the rank that centring took.
        system = KernelSystem(K + (K.diagonal().mean() or 1.0) / n)
        beta, last, steps = interior_point(system, sign, lo, hi, 0.0, max_steps, monitor)
        theta = np.append(beta @ Z, last)
    return Solution(l2 * beta[:n], (theta * np.append(stretch, 1.0))[:width], steps)
