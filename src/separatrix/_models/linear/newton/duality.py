"""A lower bound on the minimum of Σ w loss(θ z) + penalty(θ), from any dual variables.

For pulls ρ in the loss's domain (see `losses.py`) and V = Σ ρ zᵀ, every θ has

    objective(θ) ≥ Σ dual(ρ) − conjugate(V).

The conjugate is finite only if V is zero for an intercept, and within the L1 strength where there
is no L2 penalty. A pull stays in its domain when it shrinks, so both can be mended: the first by a
factor for each class, the second by a factor for all.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.losses import Loss
from separatrix._models.linear.newton.penalties import ElasticNet
from separatrix._models.linear.newton.products import moments_of
from separatrix._numerics.rows import Rows, in_layout
from separatrix._runtime.jit import jit

# The share of Σ |ρ| |z| by which V may miss a constraint through rounding.
ROUNDING = 1e-12
# Under an L2 strength above this, on standardised columns, that share makes no difference.
_FIRM = 1e-6
# Along a faint combination of columns, only this much of that share is allowed: about two units
# in the last place of each cell. Faint means a squared length below `_FAINT` of the longest.
_LAST_DIGITS, _FAINT = 5e-4, 1e-13
# Such combinations are looked for among so many columns, the least penalised.
_MOST_COLUMNS = 1000
# A doubt about this share of the bound is not worth a pass over the data.
_NEGLIGIBLE = 1e-9
_BLOCK_NUMBERS = 2**18


class DualSums(Protocol):
    """Sums over the rows of one set of dual variables. `factors` has a number for each class."""

    def flows(self) -> Floats:
        """Return Σ ρ over each class's rows, with a line for each class."""

    def value(self, factors: Floats) -> float:
        """Return Σ dual(factor × ρ)."""

    def moments(self, factors: Floats) -> Floats:
        """Return V = Σ factor × ρ zᵀ."""

    def magnitudes(self) -> Floats:
        """Return Σ ‖ρ‖₁ |z|, the scale of V's rounding error."""

    def gram(self, columns: Ints) -> Floats:
        """Return Σ ‖ρ‖₁ z zᵀ for those columns."""


@dataclass(frozen=True)
class Multipliers:
    """The dual variables of rows that are in memory. `pull` must be in the loss's domain."""

    Z: Rows
    y: Ints
    w: Floats
    loss: Loss
    pull: Floats

    def flows(self) -> Floats:
        flows = np.zeros((max(len(self.pull), 2), len(self.pull)))
        _add_by_class(self.pull, self.y, flows)
        return flows

    def value(self, factors: Floats) -> float:
        return self.loss.dual(self.pull * factors[self.y], self.y, self.w)

    def moments(self, factors: Floats) -> Floats:
        return moments_of(self.Z, self.pull * factors[self.y])

    def magnitudes(self) -> Floats:
        sizes = np.abs(self.pull).sum(axis=0)
        if self.Z.is_sparse:
            return moments_of(self.Z._replace(values=np.abs(self.Z.values)), sizes[None]).ravel()
        Z, total = self.Z.dense, np.zeros(self.Z.dense.shape[1])
        step = max(_BLOCK_NUMBERS // max(Z.shape[1], 1), 1)
        for start in range(0, len(Z), step):
            total += sizes[start : start + step] @ np.abs(Z[start : start + step])
        return total

    def gram(self, columns: Ints) -> Floats:
        sizes, Z = np.abs(self.pull).sum(axis=0), self.Z.matrix()
        total, step = np.zeros((len(columns), len(columns))), 4 * _BLOCK_NUMBERS // len(columns)
        for start in range(0, len(sizes), step):
            block = Z[start : start + step][:, columns] * np.sqrt(sizes[start : start + step, None])
            total += in_layout(block.T @ block, as_sparse=False)
        return total


def lower_bound(
    dual: DualSums,
    penalty: ElasticNet,
    theta: Floats,
    intercept: bool,
    enough: float = np.inf,
    rounding: float = ROUNDING,
) -> float:
    """Return the bound; at worst 0, since no objective here is negative.

    θ should be near the optimum: it prices what V's constraints are let off for rounding. That
    allowance costs a pass over the data. It is left out under a firm penalty, or if the bound is
    `enough` without it.
    """
    flows = dual.flows()
    if not math.isfinite(total := float(np.abs(flows).sum())):
        return 0.0
    factors = _balancing(flows) if intercept else np.ones(len(flows))
    V, magnitudes = dual.moments(factors), cache(dual.magnitudes)
    errors = 2.0**-52 * np.abs(theta).sum(axis=0) * (not penalty.is_absent)

    def bound(forgiven: Floats) -> float:
        rest = V - forgiven
        if (reach := penalty.reach(rest)) == 0:
            return 0.0
        value = dual.value(reach * factors) - penalty.conjugate(reach * rest)
        value -= reach * abs(float(np.vdot(theta, forgiven)))
        if errors.sum() * total > _NEGLIGIBLE * value > 0:  # Huge weights magnify V's own rounding.
            value -= reach * float(errors @ magnitudes())
        return value if value > 0 else 0.0

    slack: Floats = np.zeros(V.shape[1])
    slack[-1:] = intercept * rounding * total
    penalised = penalty.l2[: len(slack) - intercept]
    if (strict := bound(_within(V, slack))) >= enough or penalised.min(initial=1.0) > _FIRM:
        return strict
    slack = rounding * magnitudes()
    lenient = bound(forgiven := _within(V, slack))
    if penalty.is_absent or lenient <= strict * (1 + _NEGLIGIBLE):
        return max(strict, lenient)
    # Where the penalty hardly holds the weights, the allowance could hide a faint combination of
    # columns that tells the classes apart. (With no penalty, the columns are whitened instead.)
    hold = (lenient * penalty.l2 + penalty.l1**2) / np.maximum(slack**2, 1e-300)
    if hold[: len(penalised)].min(initial=np.inf) * _NEGLIGIBLE >= 1:
        return lenient
    faint = _faint_part(dual, forgiven, np.sort(np.argsort(hold)[:_MOST_COLUMNS]))
    faint -= _within(faint, _LAST_DIGITS * slack)
    faint[:, len(penalised) :] = 0.0
    return max(strict, bound(forgiven - faint))


def _within(V: Floats, slack: Floats) -> Floats:
    return np.asarray(np.minimum(np.maximum(V, -slack), slack))


def _faint_part(dual: DualSums, V: Floats, columns: Ints) -> Floats:
    """Project V on the combinations of those columns that nearly vanish in the rows that pull."""
    gram = dual.gram(columns)
    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    squares, directions = np.linalg.eigh(gram / lengths / lengths[:, None])
    N, part = directions[:, squares < _FAINT * squares[-1]], np.zeros_like(V)
    part[:, columns] = (V[:, columns] / lengths) @ N @ N.T * lengths
    return part


def relative_gap(objective: float, bound: float, at_zero: float) -> float:
    gap = (objective - bound) / max(objective, 1e-12 * at_zero)
    return max(float(gap), 0.0) if gap <= 1 else 1.0


def _balancing(flows: Floats) -> Floats:
    """Return factors in [0, 1], near 1, with which the classes' flows cancel."""
    if flows.shape[1] == 1:
        sizes = [abs(flow) for flow in flows[:, 0].tolist()]
        return np.array([min(sizes) / size if size else 1.0 for size in sizes])
    # Each line sums to zero, so the matrix is singular. Keep the factor of the largest class.
    others = np.arange(len(flows)) != flows.diagonal().argmax()
    factors = np.ones(len(flows))
    factors[others] -= np.linalg.lstsq(flows[others].T, flows.sum(axis=0), rcond=1e-14)[0]
    return np.asarray(np.maximum(factors, 0) / factors.max())


@jit
def _add_by_class(pull: Floats, y: Ints, flows: Floats) -> None:
    for k in range(len(y)):
        for c in range(len(pull)):
            flows[y[k], c] += pull[c, k]
