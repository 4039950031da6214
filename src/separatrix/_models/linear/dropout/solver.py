"""Linear regression under dropout: minimise the mean, over masks δ with P(δ_i = 1) = p_i, of

    ½ Σ_k s_k (y_k − Σ_i δ_i a_i x_ki − b)².

In the weights w_i = p_i a_i that predict, that mean is the ridge objective

    ½ Σ s (y − wᵀx − b)² + ½ Σ_i (1 − p_i) / p_i ‖X_·i‖² w_i²,

where ‖X_·i‖² = Σ s x_i², of the centred column if there is an intercept. The exact solver is
`solve_ridge`. The incremental solver is averaged SGD, with a new mask for every step. The masks'
noise never vanishes, so the step size decays, and the gap falls as 1 / steps.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from separatrix._core.certificate import Certificate, StopReason
from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.linear.fit import Fit
from separatrix._models.linear.ridge import certify_ridge, history_of, solve_ridge, with_status
from separatrix._models.linear.standardised import (
    MIN_EPOCH_STEPS,
    Standardised,
    add_row,
    centre_and_spread,
    draw_rows,
    in_slices,
)
from separatrix._numerics.rows import DenseOrCSR
from separatrix._runtime.jit import jit, jit_inner
from separatrix._runtime.monitor import Monitor

# A certificate costs more than an epoch, so the epochs between checks grow by this factor.
_CHECK_GROWTH = 1.25


class DropoutProblem:
    """The problem, on rows of positive weight."""

    def __init__(
        self, X: Matrix, y: Floats, weights: Floats, keep: Floats, fit_intercept: bool, tol: float
    ) -> None:
        _check_target_range(y, weights, fit_intercept)
        penalties = _penalties(X, weights, keep, fit_intercept)
        self._ridge = X, y[:, None], weights, penalties, fit_intercept
        self._keep, self._tol = keep, tol

    def certify(self, coef: Floats, intercept: float) -> Certificate:
        found = certify_ridge(*self._ridge, coef[None, :], np.array([intercept]))
        return with_status(found, self._tol)

    def solve_exactly(self, monitor: Monitor) -> Fit:
        fit = solve_ridge(*self._ridge, monitor)
        certificate = with_status(fit.certificate, self._tol)
        # Conjugate gradients have a limit of their own, which `max_iter` does not raise.
        limit: StopReason = "max_time" if fit.limit == "max_time" else "rounding"
        stopped = certificate.status == "stopped"
        return fit._replace(certificate=certificate, limit=limit if stopped else None)

    def solve_by_steps(self, rng: np.random.Generator, epochs: int, monitor: Monitor) -> Fit:
        gauge, checks, due = monitor.gauge(1.0, self._tol), [], 1.0
        limit: StopReason | None = None
        for epoch, (coef, intercept) in enumerate(self._averages(rng, monitor), 1):
            limit = "max_time" if monitor.out_of_time() else "max_iter" if epoch == epochs else None
            if epoch < due and not limit:
                continue
            certificate, due = self.certify(coef, intercept), _CHECK_GROWTH * epoch
            checks.append(replace(certificate, iterations=epoch))
            gauge.report(certificate.residual if certificate.gap is None else certificate.gap)
            limit = limit if certificate.status == "stopped" else None
            if limit or certificate.status != "stopped":
                break
        gauge.finish()
        certificate = replace(certificate, iterations=epoch, seconds=monitor.seconds)
        return Fit(coef[None, :], np.array([intercept]), certificate, limit, history_of(checks))

    def _averages(
        self, rng: np.random.Generator, monitor: Monitor
    ) -> Iterator[tuple[Floats, float]]:
        """Yield (w, b) after each epoch. Later epochs count for more in the average."""
        (X, Y, weights, _, centred), keep = self._ridge, self._keep
        # The problem does not depend on the columns' units, so they can be standardised.
        Z = Standardised(X, *centre_and_spread(X, weights, centred))
        y_mean = float(centre_and_spread(Y, weights, centred)[0][0])
        t, curvatures = Y[:, 0] - y_mean, Z.squared_lengths(1 / keep)
        sizes = weights / weights.sum() * curvatures
        a, average, counted = np.zeros(len(keep)), np.zeros(len(keep)), 0.0
        is_dense = not Z.rows.is_sparse or bool(Z.m.any())
        length = len(keep) if is_dense else Z.row_length
        for epoch in count(1):
            order = draw_rows(sizes, max(len(t), MIN_EPOCH_STEPS) if sizes.any() else 0, rng)
            for part in in_slices(order, 4 * length):
                rate, seed, mean = 1 / np.sqrt(epoch), int(rng.integers(2**62)), a.copy()
                _sgd(Z.rows, Z.m, is_dense, t, curvatures, keep, part, rate, seed, a, mean)
                counted += np.sqrt(epoch) * len(part)
                average += np.sqrt(epoch) * len(part) / counted * (mean - average)
                if monitor.out_of_time():
                    break
            coef = keep * average / Z.scale
            yield coef, y_mean - float(Z.mean @ coef)


def _penalties(X: Matrix, weights: Floats, keep: Floats, fit_intercept: bool) -> Floats:
    spread = centre_and_spread(X, weights, fit_intercept)[1]
    with np.errstate(over="ignore"):
        penalties = (np.sqrt((1 - keep) / keep) * spread * np.sqrt(weights.sum())) ** 2
    underflows = (penalties < np.finfo(float).tiny) & (spread > 0) & (keep < 1)
    bad = np.flatnonzero(np.isinf(penalties) | underflows)
    if len(bad):
        raise DataError(
            f"The weighted squares of column {bad[0]} (counting from 0) are beyond the range of"
            " float64. Rescale the column: that changes no prediction."
        )
    return np.asarray(penalties)


def _check_target_range(y: Floats, weights: Floats, fit_intercept: bool) -> None:
    """Refuse targets whose squares vanish, since any weights would then seem to fit them."""
    (spread,) = centre_and_spread(y[:, None], weights, fit_intercept)[1]
    if 0 < spread < np.sqrt(np.finfo(float).tiny):
        raise DataError("The squares of y are too small for float64 to hold. Scale y up.")


@jit_inner
def _uniform(counter: int) -> float:
    """Hash a counter to [0, 1), as SplitMix64 does. Masks then do not depend on the layout."""
    z = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(z >> np.uint64(11)) * 2.0**-53


@jit
def _sgd(
    rows: DenseOrCSR,
    m: Floats,
    is_dense: bool,
    t: Floats,
    curvatures: Floats,
    keep: Floats,
    order: Ints,
    rate: float,
    seed: int,
    a: Floats,
    mean: Floats,
) -> None:
    """Step on masked rows. `mean` comes in equal to a, and leaves as the mean of the iterates."""
    d, z = len(a), np.empty(len(a))
    for done, k in enumerate(order):
        start, size = 0, d
        if is_dense:  # Centring leaves no zeros to skip.
            for j in range(d):
                z[j] = -m[j]
            add_row(rows, k, 1.0, z)
        else:
            start, size = rows.indptr[k], rows.indptr[k + 1] - rows.indptr[k]
            for i in range(size):
                z[i] = rows.data[start + i]
        error = t[k]
        for i in range(size):
            j = i if is_dense else int(rows.indices[start + i])
            z[i] *= _uniform(seed + done * d + j) < keep[j]
            error -= z[i] * a[j]
        step, remaining = rate * error / curvatures[k], 1 - done / len(order)
        for i in range(size):
            j = i if is_dense else int(rows.indices[start + i])
            change = step * z[i] / keep[j]
            a[j] += change
            mean[j] += remaining * change
