"""The finite Newton method (Keerthi and DeCoste, 2005), for a linear SVM with few columns:

    minimise  Σ_k w_k huber_hinge(1 − y_k θ z_k + shift_k) + ½ Σ l2 θ².

`smoothing` is the width of the loss's quadratic piece. Only the *active* rows, which lie on that
piece, have curvature, and it is constant there. So the Hessian is updated only for the rows that
enter or leave the active set, and the gradient only for those whose multiplier α changes. A step
reads all rows just once, for their scores.

The squared hinge is such a problem, with no shift. The hinge is a sequence of them, by the proximal
method of multipliers. Each stage sets the shifts so that a row exactly on the margin would keep its
α. That converges even with wide smoothing, where Newton's method is fast.
"""

from typing import NamedTuple

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.svm.row_products import add_gram, add_rows, fill_scores
from separatrix._models.linear.svm.small_cholesky import factor_cost, solve_in_place
from separatrix._numerics.reassociate import plus
from separatrix._numerics.rows import DenseOrCSR
from separatrix._runtime.jit import jit, jit_inner

# Estimated nanoseconds after which to return to Python, so that Ctrl-C works.
_CHECK_INTERVAL = 1e8
MIN_SMOOTHING = 1e-7
_WARM_SMOOTHING = 0.125
# The line search ends once the slope is below this fraction of the first.
_CURVATURE = 0.01
_ROUNDING = 1e-15


class _State(NamedTuple):
    theta: Floats
    slack: Floats  # 1 − y θ z
    shift: Floats
    alpha: Floats
    class_sums: Floats  # Σ α z over each class
    gram_weights: Floats  # each row's weight in `gram`
    gram: Floats  # its lower triangle
    indices: Ints  # scratch space, as is `change`
    change: Floats
    best_theta: Floats
    best_alpha: Floats


class Costs(NamedTuple):
    """Estimated nanoseconds."""

    scores: float  # of all rows
    gram: float  # of all rows
    factor: float

    @classmethod
    def of(cls, Z: DenseOrCSR) -> "Costs":
        n, length, width = len(Z.squared_norms), Z.mean_length, Z.dense.shape[1]
        if Z.is_sparse:
            squares = float(np.square(np.diff(Z.indptr), dtype=np.float64).sum())
            return cls(n * (length + 10), squares / 2 + 4 * n * length, factor_cost(width))
        return cls(n * (0.4 * width + 10), n * width * (1 + width / 16), factor_cost(width))


class FiniteNewton:
    """`theta` and `alpha` are the best so far. `gap` is an estimate, not a proven bound."""

    def __init__(
        self, Z: DenseOrCSR, y: Ints, w: Floats, l2: Floats, intercept: bool, squared: bool
    ):
        n, width = len(y), len(l2)
        self._problem = Z, y, w, l2, intercept, squared
        self.theta, self.alpha = np.zeros(width), np.zeros(n)
        shift, alpha, gram_weights = np.zeros((3, n))
        class_sums, gram = np.zeros((2, width)), np.zeros((width, width))
        current = np.zeros(width), np.ones(n), shift, alpha, class_sums, gram_weights, gram
        self._state = _State(*current, np.empty(n, np.int64), np.empty(n), self.theta, self.alpha)
        self._smoothing, self._objective, self._bound = 0.5 if squared else 1.0, float(w.sum()), 0.0

    @property
    def gap(self) -> float:
        # The objective is zero if the classes separate and the penalty underflows.
        return 1 - self._bound / self._objective if self._objective else 0.0

    @property
    def is_stalled(self) -> bool:
        return self._smoothing < MIN_SMOOTHING

    def start_from(self, theta: Floats, margins: Floats) -> None:
        """Before the first step, move to a θ near the optimum, which needs less smoothing."""
        self._state.theta[:], self._state.slack[:] = theta, 1 - margins
        self._smoothing = self._smoothing if self._problem[-1] else _WARM_SMOOTHING

    def run(self, max_steps: int, goal: float, costs: Costs) -> list[float]:
        """Run briefly, or until `gap` is `goal`. Return the objective after each step."""
        step_cost = 3 * costs.scores + costs.factor
        history = np.empty(min(max_steps, 1 + int(_CHECK_INTERVAL / step_cost)))
        max_rows = 1 + int(len(self.alpha) * min(_CHECK_INTERVAL / (costs.gram + 1), 1))
        progress = self._smoothing, self._objective, self._bound
        steps, self._smoothing, self._objective, self._bound = _steps(
            *self._problem, self._state, *progress, goal, max_rows, history
        )
        return list(history[:steps].tolist())


@jit
def _steps(
    Z: DenseOrCSR,
    y: Ints,
    w: Floats,
    l2: Floats,
    intercept: bool,
    squared: bool,
    state: _State,
    smoothing: float,
    best: float,
    bound: float,
    goal: float,
    max_rows: int,
    history: Floats,
) -> tuple[int, float, float, float]:
    theta, slack, shift, alpha, class_sums, _, gram, index, change, best_theta, best_alpha = state
    n, width, steps, max_slope = len(y), len(theta), 0, np.inf if squared else 1.0
    system = np.empty((width + 1, width))
    step = system[width]
    _update_multipliers(Z, y, w, state, smoothing, max_slope)
    while steps < len(history) and 1 - bound / best > goal and smoothing >= MIN_SMOOTHING:
        count = _active_set_changes(w, state, smoothing * max_slope, max_rows)
        add_gram(Z, index[:count], change, gram)
        if count == max_rows:
            break
        for j in range(width):
            for i in range(j + 1):
                system[j, i] = gram[j, i] / smoothing
            system[j, j] = max(system[j, j], 0.0) + l2[j] or 1 / smoothing
            step[j] = class_sums[1, j] - class_sums[0, j] - l2[j] * theta[j]
        solve_in_place(system)
        fill_scores(Z, step, change)
        length, decrease = _line_search(y, w, l2, state, smoothing, max_slope, step)
        if not decrease < np.inf:
            return steps, 0.0, best, bound
        for j in range(width):
            theta[j] += length * step[j]
        for k in range(n):
            slack[k] -= length * change[k]
        _update_multipliers(Z, y, w, state, smoothing, max_slope)
        value, dual, loss_gap = _objectives(y, w, l2, state, intercept, squared)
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
        # Start the next stage once smoothing accounts for half of the gap.
        if decrease <= _ROUNDING * value or (not squared and value - dual <= 2 * loss_gap):
            smoothing = 0.0 if squared else smoothing / 2
            for k in range(n):
                shift[k] = smoothing * alpha[k] / w[k]
            _update_multipliers(Z, y, w, state, smoothing, max_slope)
    return steps, smoothing, best, bound


@jit_inner
def _update_multipliers(
    Z: DenseOrCSR, y: Ints, w: Floats, state: _State, smoothing: float, max_slope: float
) -> None:
    """Update α and Σ α z to the current slacks."""
    _, slack, shift, alpha, class_sums, _, _, index, change, _, _ = state
    inverse, count = 1 / smoothing, 0
    for k in range(len(y)):
        new = w[k] * min(max((slack[k] + shift[k]) * inverse, 0.0), max_slope)
        change[k], alpha[k] = new - alpha[k], new
    for k in range(len(y)):
        index[np.uint64(count)] = k
        count += change[k] != 0
    add_rows(Z, index[:count], change, y, class_sums)


@jit_inner
def _active_set_changes(w: Floats, state: _State, edge: float, max_rows: int) -> int:
    """List up to `max_rows` rows whose weight in the Gram matrix must change, and by how much."""
    _, slack, shift, _, _, gram_weights, gram, index, change, _, _ = state
    active = changing = count = 0
    for k in range(len(w)):
        depth, weight = slack[k] + shift[k], w[k]
        change[k] = weight if (depth > 0) & (depth <= edge) else 0.0
        active += change[k] != 0
        changing += change[k] != gram_weights[k]
    if changing > active:  # Rebuilding is then faster, and clears rounding errors.
        gram.fill(0.0)
        gram_weights.fill(0.0)
    for k in range(len(w)):
        if change[k] != gram_weights[k] and count < max_rows:
            index[count], change[count], gram_weights[k] = k, change[k] - gram_weights[k], change[k]
            count += 1
    return count


@jit_inner
def _line_search(
    y: Ints, w: Floats, l2: Floats, state: _State, smoothing: float, max_slope: float, step: Floats
) -> tuple[float, float]:
    """Return the best step length, and an estimate of the decrease.

    `change` comes in as that of the scores, and leaves as that of the margins. The slope is
    piecewise linear in the step length, and Newton's method finds its zero.
    """
    theta, slack, shift, change = state.theta, state.slack, state.shift, state.change
    for k in range(len(y)):
        change[k] *= 2 * y[k] - 1
    penalty_slope = penalty_curvature = 0.0
    for j in range(len(step)):
        penalty_slope += l2[j] * theta[j] * step[j]
        penalty_curvature += l2[j] * step[j] * step[j]
    t, low, high, first, inverse = 0.0, 0.0, np.inf, 0.0, 1 / smoothing
    for trial in range(100):
        slope, curvature = penalty_slope + t * penalty_curvature, 0.0
        for k in range(len(y)):
            depth, weighted = (slack[k] + shift[k] - t * change[k]) * inverse, w[k] * change[k]
            clipped = min(max(depth, 0.0), max_slope)
            slope = plus(slope, -clipped * weighted)
            curvature = plus(curvature, weighted * change[k] * (1.0 if clipped == depth else 0.0))
        first = first if trial else slope
        if not first < 0 or abs(slope) <= -_CURVATURE * first:
            break
        low, high = (t, high) if slope < 0 else (low, t)
        t = t - slope / (curvature * inverse + penalty_curvature) if trial else 1.0
        if not low < t < high:
            t = low + (high - low) / 3 if high < np.inf else 4 * low
    return t, -first * t / 2


@jit_inner
def _objectives(
    y: Ints, w: Floats, l2: Floats, state: _State, intercept: bool, squared: bool
) -> tuple[float, float, float]:
    """Return the SVM's objective, its dual value, and the loss's part of their gap."""
    theta, slack, alpha, class_sums = state.theta, state.slack, state.alpha, state.class_sums
    loss = linear = total = ones = squares = one_squares = 0.0
    for k in range(len(y)):
        hinge, a, square = max(slack[k], 0.0), alpha[k], alpha[k] * alpha[k] / w[k]
        loss = plus(loss, w[k] * hinge * (hinge if squared else 1.0))
        linear = plus(linear, a * slack[k])
        total, ones = plus(total, a), plus(ones, a * y[k])
        squares, one_squares = plus(squares, square), plus(one_squares, square * y[k])
    # As in `lower_bound`, the class with the larger Σ α is scaled down to match the other.
    zeros, f0, f1 = total - ones, 1.0, 1.0
    if intercept:
        f0, f1 = (ones / zeros, 1.0) if zeros > ones else (1.0, zeros / (ones + 1e-300))
    value, dual = loss, f0 * zeros + f1 * ones
    if squared:
        dual -= (f0 * f0 * (squares - one_squares) + f1 * f1 * one_squares) / 4
    for j in range(len(theta) - intercept):
        V = f1 * class_sums[1, j] - f0 * class_sums[0, j]
        value, dual = value + l2[j] * theta[j] * theta[j] / 2, dual - V * V / l2[j] / 2
    return value, dual, loss - linear
