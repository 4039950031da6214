"""Newton's method for a linear SVM with few columns, in compiled code:

    minimise  Σ_k w_k rounded_hinge(1 − y_k θ z_k + lead_k) + ½ Σ l2 θ².

Only the rows in the *band*, where the corner is rounded, have curvature, and it is constant there.
So the Hessian is kept, and corrected for the rows that enter or leave; and the gradient for those
whose multiplier α changes. A step reads all rows only once, for its scores.

The squared hinge is such a problem, with no lead. The hinge is a series of them, by the proximal
method of multipliers: each sets the leads at which a row exactly on the margin would keep its α.
That converges even with a wide band, where Newton's method is quick; the band narrows slowly.
"""

from typing import NamedTuple

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.svm.row_products import add_gram, add_rows, fill_scores
from separatrix._models.linear.svm.small_cholesky import factor_cost, solve_in_place
from separatrix._numerics.reassociate import plus
from separatrix._numerics.rows import Rows
from separatrix._runtime.jit import jit, jit_inner

# Rough nanoseconds after which to return to Python, so that Ctrl-C is heard.
_SLICE = 1e8
_NARROWING = 2
_NARROWEST = 1e-7
_WARM_BAND = 0.125
# The share of its first slope that the function may keep where a line search ends.
_FLAT = 0.01
_ROUNDING = 1e-15


class _State(NamedTuple):
    theta: Floats
    short: Floats  # 1 − y θ z
    lead: Floats
    alpha: Floats
    moments: Floats  # Σ α z over each class
    counted: Floats  # each row's weight in `gram`
    gram: Floats  # its lower triangle
    best_theta: Floats
    best_alpha: Floats


class Costs(NamedTuple):
    """Rough nanoseconds."""

    scores: float  # of all rows
    gram: float  # of all rows
    factor: float

    @classmethod
    def of(cls, Z: Rows) -> "Costs":
        n, length, width = len(Z.norms), Z.mean_length, Z.dense.shape[1]
        if Z.is_sparse:
            squares = float(np.square(np.diff(Z.starts), dtype=np.float64).sum())
            return cls(n * (length + 10), squares / 2 + 4 * n * length, factor_cost(width))
        return cls(n * (0.4 * width + 10), n * width * (1 + width / 16), factor_cost(width))


class BandNewton:
    """`theta` and `alpha` are the best so far; `gap` is what the method makes of them, unproven."""

    def __init__(self, Z: Rows, y: Ints, w: Floats, l2: Floats, intercept: bool, squared: bool):
        n, width = len(y), len(l2)
        self._problem = Z, y, w, l2, intercept, squared
        self.theta, self.alpha = np.zeros(width), np.zeros(n)
        lead, alpha, counted = np.zeros((3, n))
        moments, gram = np.zeros((2, width)), np.zeros((width, width))
        self._state = _State(
            np.zeros(width), np.ones(n), lead, alpha, moments, counted, gram, self.theta, self.alpha
        )
        self._band, self._objective, self._bound = 0.5 if squared else 1.0, float(w.sum()), 0.0

    @property
    def gap(self) -> float:
        # The objective is zero if the classes separate and the penalty underflows.
        return 1 - self._bound / self._objective if self._objective else 0.0

    @property
    def is_stuck(self) -> bool:
        return self._band < _NARROWEST

    def start_from(self, theta: Floats, margins: Floats) -> None:
        """Before the first step, move to a θ so near the optimum that a narrow band will do."""
        self._state.theta[:], self._state.short[:] = theta, 1 - margins
        self._band = self._band if self._problem[-1] else _WARM_BAND

    def run(self, most_steps: int, goal: float, costs: Costs) -> list[float]:
        """Work for a moment, or until `gap` is `goal`. Return the objective after each step."""
        history = np.empty(min(most_steps, 1 + int(_SLICE / (3 * costs.scores + costs.factor))))
        most_rows = 1 + int(len(self.alpha) * min(_SLICE / (costs.gram + 1), 1))
        progress = self._band, self._objective, self._bound
        steps, self._band, self._objective, self._bound = _steps(
            *self._problem, self._state, *progress, goal, most_rows, history
        )
        return list(history[:steps].tolist())


@jit
def _steps(
    Z: Rows,
    y: Ints,
    w: Floats,
    l2: Floats,
    intercept: bool,
    squared: bool,
    state: _State,
    band: float,
    best: float,
    bound: float,
    goal: float,
    most_rows: int,
    history: Floats,
) -> tuple[int, float, float, float]:
    theta, short, lead, alpha, moments, counted, gram, best_theta, best_alpha = state
    n, width, steps, top = len(y), len(theta), 0, np.inf if squared else 1.0
    system, index = np.empty((width + 1, width)), np.empty(n, np.int64)
    step, change = system[width], np.empty(n)
    _follow(Z, y, w, short, lead, band, top, alpha, moments, index, change)
    while steps < len(history) and 1 - bound / best > goal and band >= _NARROWEST:
        count = _movers(w, short, lead, band * top, counted, gram, index, change, most_rows)
        add_gram(Z, index[:count], change, gram)
        if count == most_rows:
            break
        for j in range(width):
            for i in range(j + 1):
                system[j, i] = gram[j, i] / band
            system[j, j] = max(system[j, j], 0.0) + l2[j] or 1 / band
            step[j] = moments[1, j] - moments[0, j] - l2[j] * theta[j]
        solve_in_place(system)
        fill_scores(Z, step, change)
        length, decrease = _search(y, w, short, lead, change, band, top, l2, theta, step)
        if not decrease < np.inf:
            return steps, 0.0, best, bound
        for j in range(width):
            theta[j] += length * step[j]
        for k in range(n):
            short[k] -= length * change[k]
        _follow(Z, y, w, short, lead, band, top, alpha, moments, index, change)
        value, dual, slack = _values(y, w, short, alpha, moments, l2, theta, intercept, squared)
        if value < best:
            best = value
            for j in range(width):
                best_theta[j] = theta[j]
        if dual > bound:
            bound = dual
            for k in range(n):
                best_alpha[k] = alpha[k]
        history[steps] = best
        steps += 1
        # Once half the gap is the rounding's fault, more steps on this problem are of little use.
        if decrease <= _ROUNDING * value or (not squared and value - dual <= 2 * slack):
            band = 0.0 if squared else band / _NARROWING
            for k in range(n):
                lead[k] = band * alpha[k] / w[k]
            _follow(Z, y, w, short, lead, band, top, alpha, moments, index, change)
    return steps, band, best, bound


@jit_inner
def _follow(
    Z: Rows,
    y: Ints,
    w: Floats,
    short: Floats,
    lead: Floats,
    band: float,
    top: float,
    alpha: Floats,
    moments: Floats,
    index: Ints,
    change: Floats,
) -> None:
    """Bring α and its moments up to date."""
    bend, count = 1 / band, 0
    for k in range(len(y)):
        new = w[k] * min(max((short[k] + lead[k]) * bend, 0.0), top)
        change[k], alpha[k] = new - alpha[k], new
    for k in range(len(y)):
        index[np.uint64(count)] = k
        count += change[k] != 0
    add_rows(Z, index[:count], change, y, moments)


@jit_inner
def _movers(
    w: Floats,
    short: Floats,
    lead: Floats,
    edge: float,
    counted: Floats,
    gram: Floats,
    index: Ints,
    change: Floats,
    most: int,
) -> int:
    """List up to `most` rows whose weight in the Gram matrix must change, and by how much."""
    inside = moving = count = 0
    for k in range(len(w)):
        depth, weight = short[k] + lead[k], w[k]
        change[k] = weight if (depth > 0) & (depth <= edge) else 0.0
        inside += change[k] != 0
        moving += change[k] != counted[k]
    if moving > inside:  # To start afresh is quicker, and sheds rounding errors.
        gram.fill(0.0)
        counted.fill(0.0)
    for k in range(len(w)):
        if change[k] != counted[k] and count < most:
            index[count], change[count], counted[k] = k, change[k] - counted[k], change[k]
            count += 1
    return count


@jit_inner
def _search(
    y: Ints,
    w: Floats,
    short: Floats,
    lead: Floats,
    change: Floats,
    band: float,
    top: float,
    l2: Floats,
    theta: Floats,
    step: Floats,
) -> tuple[float, float]:
    """Turn the scores' `change` into the margins'; return the best length, and about its gain.

    The slope is piecewise linear in the length, and Newton's method finds its zero.
    """
    for k in range(len(y)):
        change[k] *= 2 * y[k] - 1
    penalty_slope = penalty_bend = 0.0
    for j in range(len(step)):
        penalty_slope += l2[j] * theta[j] * step[j]
        penalty_bend += l2[j] * step[j] * step[j]
    t, low, high, first, per_band = 0.0, 0.0, np.inf, 0.0, 1 / band
    for trial in range(100):
        slope, bend = penalty_slope + t * penalty_bend, 0.0
        for k in range(len(y)):
            depth, moved = (short[k] + lead[k] - t * change[k]) * per_band, w[k] * change[k]
            held = min(max(depth, 0.0), top)
            slope = plus(slope, -held * moved)
            bend = plus(bend, moved * change[k] * (1.0 if held == depth else 0.0))
        first = first if trial else slope
        if not first < 0 or abs(slope) <= -_FLAT * first:
            break
        low, high = (t, high) if slope < 0 else (low, t)
        t = t - slope / (bend * per_band + penalty_bend) if trial else 1.0
        if not low < t < high:
            t = low + (high - low) / 3 if high < np.inf else 4 * low
    return t, -first * t / 2


@jit_inner
def _values(
    y: Ints,
    w: Floats,
    short: Floats,
    alpha: Floats,
    moments: Floats,
    l2: Floats,
    theta: Floats,
    intercept: bool,
    squared: bool,
) -> tuple[float, float, float]:
    """Return the true objective, the dual's value, and what the hinge's loss adds to their gap."""
    loss = met = total = ones = squares = one_squares = 0.0
    for k in range(len(y)):
        over, own, square = max(short[k], 0.0), alpha[k], alpha[k] * alpha[k] / w[k]
        loss, met = plus(loss, w[k] * over * (over if squared else 1.0)), plus(met, own * short[k])
        total, ones = plus(total, own), plus(ones, own * y[k])
        squares, one_squares = plus(squares, square), plus(one_squares, square * y[k])
    # As in `lower_bound`, the heavier class's multipliers shrink to balance the other's.
    zeros, f0, f1 = total - ones, 1.0, 1.0
    if intercept:
        f0, f1 = (ones / zeros, 1.0) if zeros > ones else (1.0, zeros / (ones + 1e-300))
    value, dual = loss, f0 * zeros + f1 * ones
    if squared:
        dual -= (f0 * f0 * (squares - one_squares) + f1 * f1 * one_squares) / 4
    for j in range(len(theta) - intercept):
        V = f1 * moments[1, j] - f0 * moments[0, j]
        value, dual = value + l2[j] * theta[j] * theta[j] / 2, dual - V * V / l2[j] / 2
    return value, dual, loss - met
