"""A lower bound on the minimum of loss(θ Zᵀ) + penalty(θ), by Fenchel duality.

For dual variables ρ that are feasible for the loss (see `losses.py`), and V = ρ Z, every θ has

    objective(θ) ≥ dual_value(ρ) − conjugate(V).

The penalty's conjugate is finite only if V is zero for an intercept, and within the L1 strength
where there is no L2 penalty. Shrinking ρ keeps it feasible, so rescaling can meet both constraints:
the first by one factor for each group of rows, the second by one factor for all.

With one score, the two groups are the rows of negative and of positive ρ. With several, a row's
group is the score whose ρ is positive. For a classifier, the groups are its classes.
"""

import math
from functools import cache
from typing import Protocol

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.losses import Loss
from separatrix._models.linear.newton.penalties import ElasticNet
from separatrix._models.linear.newton.products import transpose_times
from separatrix._numerics.rows import DenseOrCSR, to_dense_or_csr
from separatrix._runtime.jit import jit

# V may violate a constraint by this fraction of Σ |ρ| |z|, to allow for rounding.
ROUNDING = 1e-12
# Above this L2 strength, on standardised columns, that feasibility tolerance makes no difference.
_STRONG_L2 = 1e-6
# A near-null direction of Z has an eigenvalue below this fraction of the largest.
_NEAR_NULL = 1e-13
# Along such a direction the tolerance shrinks by this factor, to about two ulps of each cell.
_NEAR_NULL_TOLERANCE = 5e-4
# Such directions are sought among this many columns, the least penalised.
_MAX_COLUMNS = 1000
# A relative error in the bound below this is not worth a pass over the data.
_NEGLIGIBLE = 1e-9
_BLOCK_NUMBERS = 2**18


class DualSums(Protocol):
    """Sums over the rows of one set of dual variables. `factors` has one number for each group."""

    def group_sums(self) -> Floats:
        """Return Σ ρ over each group's rows, in shape (groups, scores)."""

    def value(self, factors: Floats) -> float:
        """Return dual_value(factor × ρ)."""

    def correlations(self, factors: Floats) -> Floats:
        """Return V = Σ factor × ρ zᵀ."""

    def magnitudes(self) -> Floats:
        """Return Σ ‖ρ‖₁ |z|, the scale of V's rounding error."""

    def gram(self, columns: Ints) -> Floats:
        """Return Σ ‖ρ‖₁ z zᵀ for those columns."""


class LocalDual:
    """`DualSums` for rows in memory. The `variables` must be feasible for the loss."""

    def __init__(self, Z: DenseOrCSR, loss: Loss, variables: Floats) -> None:
        self.Z, self.loss, self.variables = Z, loss, variables
        m, n = variables.shape
        self._groups, self._sums = np.empty(n, np.int64), np.zeros((max(m, 2), m))
        _sum_by_group(variables, self._groups, self._sums)

    def group_sums(self) -> Floats:
        return self._sums

    def value(self, factors: Floats) -> float:
        return self.loss.dual_value(self.variables * factors[self._groups])

    def correlations(self, factors: Floats) -> Floats:
        return transpose_times(self.Z, self.variables * factors[self._groups])

    def magnitudes(self) -> Floats:
        sizes = np.abs(self.variables).sum(axis=0)
        if self.Z.is_sparse:
            absolute = self.Z._replace(data=np.abs(self.Z.data))
            return transpose_times(absolute, sizes[None]).ravel()
        Z, total = self.Z.dense, np.zeros(self.Z.dense.shape[1])
        step = max(_BLOCK_NUMBERS // max(Z.shape[1], 1), 1)
        for start in range(0, len(Z), step):
            total += sizes[start : start + step] @ np.abs(Z[start : start + step])
        return total

    def gram(self, columns: Ints) -> Floats:
        sizes, Z = np.abs(self.variables).sum(axis=0), self.Z.matrix()
        total, step = np.zeros((len(columns), len(columns))), 4 * _BLOCK_NUMBERS // len(columns)
        for start in range(0, len(sizes), step):
            block = Z[start : start + step][:, columns] * np.sqrt(sizes[start : start + step, None])
            total += to_dense_or_csr(block.T @ block, as_sparse=False)
        return total


def lower_bound(
    dual: DualSums,
    penalty: ElasticNet,
    theta: Floats,
    intercept: bool,
    enough: float = np.inf,
    rounding: float = ROUNDING,
) -> float:
    """Return the bound, or 0 if that is higher, since no objective is negative.

    θ should be near the optimum, because the violation that is allowed for rounding is charged to
    the bound as |θᵀviolation|. That tolerance costs a pass over the data. It is skipped under a
    strong L2 penalty, or if the bound is `enough` without it.
    """
    group_sums = dual.group_sums()
    if not math.isfinite(total := float(np.abs(group_sums).sum())):
        return 0.0
    factors = _balancing_factors(group_sums) if intercept else np.ones(len(group_sums))
    V, magnitudes = dual.correlations(factors), cache(dual.magnitudes)
    errors = 2.0**-52 * np.abs(theta).sum(axis=0) * (not penalty.is_absent)

    def bound(allowed: Floats) -> float:
        rest = V - allowed
        if (t := penalty.feasible_scale(rest)) == 0:
            return 0.0
        value = dual.value(t * factors) - penalty.conjugate(t * rest)
        value -= t * abs(float(np.vdot(theta, allowed)))
        if errors.sum() * total > _NEGLIGIBLE * value > 0:  # Huge weights magnify V's rounding.
            value -= t * float(errors @ magnitudes())
        return value if value > 0 else 0.0

    tolerance: Floats = np.zeros(V.shape[1])
    tolerance[-1:] = intercept * rounding * total
    penalised = penalty.l2[: len(tolerance) - intercept]
    if (strict := bound(_clip(V, tolerance))) >= enough or penalised.min(initial=1.0) > _STRONG_L2:
        return strict
    tolerance = rounding * magnitudes()
    lenient = bound(allowed := _clip(V, tolerance))
    if penalty.is_absent or lenient <= strict * (1 + _NEGLIGIBLE):
        return max(strict, lenient)
    # Under a very weak penalty, the tolerance could hide a near-null direction of Z that lowers the
    # loss. With no penalty at all, the columns have been whitened instead.
    strength = (lenient * penalty.l2 + penalty.l1**2) / np.maximum(tolerance**2, 1e-300)
    if strength[: len(penalised)].min(initial=np.inf) * _NEGLIGIBLE >= 1:
        return lenient
    near_null = _near_null_part(dual, allowed, np.sort(np.argsort(strength)[:_MAX_COLUMNS]))
    near_null -= _clip(near_null, _NEAR_NULL_TOLERANCE * tolerance)
    near_null[:, len(penalised) :] = 0.0
    return max(strict, bound(allowed - near_null))


def _clip(V: Floats, tolerance: Floats) -> Floats:
    return np.asarray(np.minimum(np.maximum(V, -tolerance), tolerance))


def _near_null_part(dual: DualSums, V: Floats, columns: Ints) -> Floats:
    """Project V on the near-null directions of these columns, in the rows where ρ is not 0."""
    gram = dual.gram(columns)
    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    squares, directions = np.linalg.eigh(gram / lengths / lengths[:, None])
    N, part = directions[:, squares < _NEAR_NULL * squares[-1]], np.zeros_like(V)
    part[:, columns] = (V[:, columns] / lengths) @ N @ N.T * lengths
    return part


def relative_gap(objective: float, bound: float, at_zero: float) -> float:
    gap = (objective - bound) / max(objective, 1e-12 * at_zero)
    return max(float(gap), 0.0) if gap <= 1 else 1.0


def _balancing_factors(group_sums: Floats) -> Floats:
    """Return a factor in [0, 1] for each group, near 1, that makes Σ factor × ρ zero."""
    if group_sums.shape[1] == 1:
        sizes = np.abs(group_sums[:, 0]).tolist()
        return np.array([min(sizes) / size if size else 1.0 for size in sizes])
    # Each row sums to zero, so the matrix is singular. Fix the factor of the largest group at 1.
    others = np.arange(len(group_sums)) != group_sums.diagonal().argmax()
    factors = np.ones(len(group_sums))
    factors[others] -= np.linalg.lstsq(group_sums[others].T, group_sums.sum(axis=0), rcond=1e-14)[0]
    return np.asarray(np.maximum(factors, 0) / factors.max())


@jit
def _sum_by_group(dual: Floats, groups: Ints, sums: Floats) -> None:
    for k in range(len(groups)):
        group = 1 if len(dual) == 1 and dual[0, k] > 0 else 0
        for c in range(1, len(dual)):
            group = c if dual[c, k] > 0 else group
        groups[k] = group
        for c in range(len(dual)):
            sums[group, c] += dual[c, k]
