"""The Newton step under a smooth penalty: solve (H + diag(l2)) step = −(gradient + l2 θ).

Where the exact Hessian is cheap, it is factored at every step. Otherwise conjugate gradients solve
the system from products in float32, with the best preconditioner that the shape affords. Work
measured in products decides the rest: a preconditioner is rebuilt once the solves have cost as
much as it did, and replaced once a single solve costs more than the next better one.

With several classes, adding one vector to all their weights changes no probability, and the
penalty is least where they sum to zero. θ and all steps stay in that subspace.
"""

import numpy as np

from separatrix._core.types import Floats
from separatrix._models.linear.newton.preconditioners import Inverse, preconditioners
from separatrix._models.linear.newton.row_sums import RowSums
from separatrix._runtime.monitor import Monitor

# The most that the first preconditioner may cost, in Hessian products.
_AFFORDABLE = 60
# The same for an exact Hessian, which spares the products.
_DIRECT = 6
_MOST_PRODUCTS = 250
# The length to give a direction that no product has measured, beside that of the one before.
_CAUTION = 0.8
# An exact Hessian in float64 that costs fewer nanoseconds than this is not worth any shortcut.
_TRIVIAL = 1.5e5


class SmoothSteps:
    """`method` is "newton" (the full Hessian), "newton-cg" (always products) or "auto"."""

    def __init__(self, rows: RowSums, l2: Floats, method: str, monitor: Monitor) -> None:
        self._rows, self._l2, self._method, self._monitor = rows, l2, method, monitor
        self._ladder = preconditioners(rows.size)
        budget = np.inf if method == "newton" else _AFFORDABLE * rows.size.product_cost
        affordable = [k for k, each in enumerate(self._ladder) if each.cost <= budget]
        self._level = max(affordable, default=0)
        # An exact Hessian is a start only where no estimate of it is cheaper.
        if method != "newton" and self._level and self._ladder[self._level].exact:
            self._level -= self._ladder[self._level].cost > _DIRECT * rows.size.product_cost
        self._single = bool(l2.any()) and self._ladder[-1].cost > _TRIVIAL
        self._inverse: Inverse | None = None
        self._spent = 0.0
        # What a residual costs the lower bound. That of an intercept is mended there.
        self._price = 0.5 / np.maximum(l2, 1e-100)
        self._price[-1] *= not rows.size.intercept

    def take_care(self) -> None:
        if self._single:
            self._single, self._inverse = False, None
        if self._ladder[-1].cost <= _AFFORDABLE * self._rows.size.product_cost:
            self._level, self._inverse = len(self._ladder) - 1, None

    def step(self, theta: Floats, gradient: Floats, near: float, gap: float) -> Floats:
        target = _centred(-(gradient + self._l2 * theta))
        chosen, best, size = self._ladder[self._level], self._ladder[-1], self._rows.size
        if best.exact and self._method != "newton-cg":
            spared = (size.rows - self._rows.curved_rows()) * best.cost_per_row
            if chosen.exact or best.cost - spared <= _DIRECT * size.product_cost:
                return _centred(best.build(self._rows, self._l2, self._single)(target))
        if self._inverse is None or self._spent >= chosen.cost / 2:
            self._inverse, self._spent = chosen.build(self._rows, self._l2, self._single), 0.0
        step, products = self._conjugate_gradients(self._inverse, target, near, gap)
        work = products * size.product_cost
        better = self._ladder[self._level + 1 :]
        if better and not self._spent and (work > better[0].cost or products == _MOST_PRODUCTS):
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
        while products < _MOST_PRODUCTS and rz > (1e-9 if self._single else 1e-22) * first:
            Hp = self._rows.product(p, self._single) + self._l2 * p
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
                # Far from the optimum the model is too rough to be worth an accurate solve.
                # The next direction is free: take it unmeasured, if that would probably do.
                enough = first * min(0.1, 0.03 * (decrease / near) ** 0.25)
                # One product is too few to judge by, if the preconditioner is from an earlier step.
                is_judged = products > 1 or not self._spent
                if done := is_judged and rz < before and rz * (rz / before) <= enough:
                    x += _CAUTION * before / curvature * p
            else:
                done = rz <= 0.01 * first and float(np.vdot(r * self._price, r)) <= gap / 2
            if done or self._monitor.out_of_time():
                break
        return x, products


def _centred(v: Floats) -> Floats:
    return v if len(v) == 1 else v - v.sum(axis=0) / len(v)
