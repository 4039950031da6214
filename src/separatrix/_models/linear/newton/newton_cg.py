"""The Newton step under a smooth penalty: solve (H + diag(l2)) step = −(gradient + l2 θ).

If the exact Hessian is cheap, it is factored at every step. Otherwise this is a truncated Newton
method (Nocedal and Wright, section 7.1): preconditioned conjugate gradients, on Hessian-vector
products in float32. The preconditioner is rebuilt once the solves have cost half as much as
building it. It is replaced by a more accurate one when a single solve costs more than that would.

With several classes, adding one vector to all their weights changes no probability, and the penalty
is least where the weights sum to zero. θ and all steps stay in that subspace.
"""

import numpy as np

from separatrix._core.types import Floats
from separatrix._models.linear.newton.preconditioners import Inverse, preconditioners
from separatrix._models.linear.newton.row_sums import RowSums
from separatrix._runtime.monitor import Monitor

# The most that the first preconditioner may cost, in Hessian products.
_FIRST_BUDGET = 60
# The exact Hessian is factored, with no CG, if it costs at most this many products.
_DIRECT_BUDGET = 6
_MAX_PRODUCTS = 250
# CG's last direction needs no Hessian-vector product: it takes this fraction of the previous step.
_LAST_STEP = 0.8
# float32 is not used if the exact Hessian costs fewer nanoseconds than this.
_MIN_FLOAT32_COST = 1.5e5


class NewtonCG:
    """`method` is "newton" (the full Hessian), "newton-cg" (always products) or "auto"."""

    def __init__(self, rows: RowSums, l2: Floats, method: str, monitor: Monitor) -> None:
        self._rows, self._l2, self._method, self._monitor = rows, l2, method, monitor
        self._options = preconditioners(rows.size)
        budget = np.inf if method == "newton" else _FIRST_BUDGET * rows.size.product_cost
        affordable = [k for k, each in enumerate(self._options) if each.cost <= budget]
        self._level = max(affordable, default=0)
        # Start with the exact Hessian only if it is cheap enough to replace CG.
        if method != "newton" and self._level and self._options[self._level].exact:
            self._level -= self._options[self._level].cost > _DIRECT_BUDGET * rows.size.product_cost
        self._use_float32 = bool(l2.any()) and self._options[-1].cost > _MIN_FLOAT32_COST
        self._inverse: Inverse | None = None
        self._spent = 0.0
        # How much each entry of CG's residual lowers the dual bound. Rescaling the dual variables
        # removes the intercept's.
        self._gap_weights = 0.5 / np.maximum(l2, 1e-100)
        self._gap_weights[-1] *= not rows.size.intercept

    def increase_accuracy(self) -> None:
        if self._use_float32:
            self._use_float32, self._inverse = False, None
        if self._options[-1].cost <= _FIRST_BUDGET * self._rows.size.product_cost:
            self._level, self._inverse = len(self._options) - 1, None

    def step(self, theta: Floats, gradient: Floats, near: float, gap: float) -> Floats:
        target = _centred(-(gradient + self._l2 * theta))
        chosen, best, size = (
            self._options[self._level],
            self._options[-1],
            self._rows.size,
        )
        if best.exact and self._method != "newton-cg":
            saved = (size.rows - self._rows.count_active_rows()) * best.cost_per_row
            if chosen.exact or best.cost - saved <= _DIRECT_BUDGET * size.product_cost:
                return _centred(best.build(self._rows, self._l2, self._use_float32)(target))
        if self._inverse is None or self._spent >= chosen.cost / 2:
            self._inverse, self._spent = chosen.build(self._rows, self._l2, self._use_float32), 0.0
        step, products = self._conjugate_gradients(self._inverse, target, near, gap)
        work = products * size.product_cost
        better = self._options[self._level + 1 :]
        if better and not self._spent and (work > better[0].cost or products == _MAX_PRODUCTS):
            self._level, self._inverse = self._level + 1, None
        self._spent += work
        return step

    def _conjugate_gradients(
        self, inverse: Inverse, target: Floats, near: float, gap: float
    ) -> tuple[Floats, int]:
        x, r = np.zeros_like(target), target.copy()
        p = z = _centred(inverse(r))
        first = rz = float(np.vdot(r, z))
        decrease, products = 0.0, 0
        while products < _MAX_PRODUCTS and rz > (1e-9 if self._use_float32 else 1e-22) * first:
            Hp = self._rows.hessian_vector_product(p, self._use_float32) + self._l2 * p
            products += 1
            curvature = float(np.vdot(p, Hp))
            if not curvature > 0:
                return (x if products > 1 else p), products
            x += rz / curvature * p
            r -= rz / curvature * Hp
            decrease += rz * rz / curvature / 2
            z = _centred(inverse(_centred(r)))
            before, rz = rz, float(np.vdot(r, z))
            p = z + rz / before * p
            if decrease > near:
                # Far from the optimum, the quadratic model is not worth an accurate solve. If one
                # more CG step would probably be enough, take it without its product.
                enough = first * min(0.1, 0.03 * (decrease / near) ** 0.25)
                # With a stale preconditioner, one iteration does not show the rate.
                knows_rate = products > 1 or not self._spent
                if done := knows_rate and rz < before and rz * (rz / before) <= enough:
                    x += _LAST_STEP * before / curvature * p
            else:
                done = rz <= 0.01 * first and float(np.vdot(r * self._gap_weights, r)) <= gap / 2
            if done or self._monitor.out_of_time():
                break
        return x, products


def _centred(v: Floats) -> Floats:
    return v if len(v) == 1 else v - v.sum(axis=0) / len(v)
