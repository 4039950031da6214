"""Linear regression under dropout: minimise the mean, over masks δ with P(δ_i = 1) = p_i, of

    ½ Σ_k s_k (y_k − Σ_i δ_i a_i x_ki)².

That mean is a ridge objective, which `solve_ridge` minimises exactly. The incremental solver
draws a fresh mask for every step instead. Its noise never vanishes, so the steps decay and the
iterates are averaged; the gap then falls as 1 / steps.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from separatrix._core.certificate import Certificate, Limit
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.linear.dropout.loss import check_target_range, dropout_penalties
from separatrix._models.linear.ridge import RidgeFit, certify_ridge, history_of, solve_ridge
from separatrix._models.linear.standardised import (
    LEAST_EPOCH,
    Standardised,
    add_row,
    centre_and_spread,
    draw_rows,
    in_slices,
)
from separatrix._numerics.rows import Rows
from separatrix._runtime.jit import jit, jit_inner
from separatrix._runtime.monitor import Monitor

# A certificate costs more than an epoch, so one is computed when the epochs have grown by this.
_CHECK_GROWTH = 1.25


class Dropout:
    """The problem, on rows that all have weight."""

    def __init__(
        self, X: Matrix, y: Floats, weights: Floats, keep: Floats, fit_intercept: bool, tol: float
    ) -> None:
        check_target_range(y, weights, fit_intercept)
        penalties = dropout_penalties(X, weights, keep, fit_intercept)
        self._ridge = X, y[:, None], weights, penalties, fit_intercept
        self._keep, self._tol = keep, tol

    def certify(self, coef: Floats, intercept: float) -> Certificate:
        return self._graded(certify_ridge(*self._ridge, coef[None, :], np.array([intercept])))

    def solve_exactly(self, monitor: Monitor) -> RidgeFit:
        fit = solve_ridge(*self._ridge, monitor)
        certificate = self._graded(fit.certificate)
        # Conjugate gradients have a limit of their own, which `max_iter` does not raise.
        limit: Limit = "max_time" if fit.limit == "max_time" else "rounding"
        stopped = certificate.status == "stopped"
        return replace(fit, certificate=certificate, limit=limit if stopped else None)

    def solve_by_steps(self, rng: np.random.Generator, epochs: int, monitor: Monitor) -> RidgeFit:
        gauge, checks, due = monitor.gauge(1.0, self._tol), [], 1.0
        limit: Limit | None = None
        for epoch, (coef, intercept) in enumerate(self._averages(rng, monitor), 1):
            limit = "max_time" if monitor.out_of_time() else "max_iter" if epoch == epochs else None
            if epoch < due and not limit:
                continue
            reached, due = self.certify(coef, intercept), _CHECK_GROWTH * epoch
            checks.append(replace(reached, iterations=epoch))
            gauge.report(reached.residual if reached.gap is None else reached.gap)
            limit = limit if reached.status == "stopped" else None
            if limit or reached.status != "stopped":
                break
        gauge.finish()
        reached = replace(reached, iterations=epoch, seconds=monitor.seconds)
        return RidgeFit(coef[None, :], np.array([intercept]), reached, limit, history_of(checks))

    def _graded(self, certificate: Certificate) -> Certificate:
        """Judge by our own tolerance."""
        if certificate.gap is None:
            met = certificate.residual <= self._tol
            return replace(certificate, status="stationary" if met else "stopped")
        return replace(certificate, status="optimal" if certificate.gap <= self._tol else "stopped")

    def _averages(
        self, rng: np.random.Generator, monitor: Monitor
    ) -> Iterator[tuple[Floats, float]]:
        """Yield (w, b) after each epoch. Later epochs count for more in the average."""
        (X, Y, weights, _, centred), keep = self._ridge, self._keep
        # Dropout takes no notice of a column's unit, so the steps may use the best one.
        Z = Standardised(X, *centre_and_spread(X, weights, centred))
        y_mean = float(centre_and_spread(Y, weights, centred)[0][0])
        t, curvatures = Y[:, 0] - y_mean, Z.squared_lengths(1 / keep)
        sizes = weights / weights.sum() * curvatures
        a, average, counted = np.zeros(len(keep)), np.zeros(len(keep)), 0.0
        every_column = not Z.rows.is_sparse or bool(Z.m.any())
        length = len(keep) if every_column else Z.row_length
        for epoch in count(1):
            order = draw_rows(sizes, max(len(t), LEAST_EPOCH) if sizes.any() else 0, rng)
            for part in in_slices(order, 4 * length):
                rate, seed, mean = 1 / np.sqrt(epoch), int(rng.integers(2**62)), a.copy()
                _visit(Z.rows, Z.m, every_column, t, curvatures, keep, part, rate, seed, a, mean)
                counted += np.sqrt(epoch) * len(part)
                average += np.sqrt(epoch) * len(part) / counted * (mean - average)
                if monitor.out_of_time():
                    break
            coef = keep * average / Z.scale
            yield coef, y_mean - float(Z.mean @ coef)


@jit_inner
def _uniform(counter: int) -> float:
    """Hash a counter to [0, 1), as SplitMix64 does. Masks then do not depend on the layout."""
    z = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(z >> np.uint64(11)) * 2.0**-53


@jit
def _visit(
    rows: Rows,
    m: Floats,
    every_column: bool,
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
        if every_column:  # Centring leaves no zeros to skip.
            for j in range(d):
                z[j] = -m[j]
            add_row(rows, k, 1.0, z)
        else:
            start, size = rows.starts[k], rows.starts[k + 1] - rows.starts[k]
            for i in range(size):
                z[i] = rows.values[start + i]
        error = t[k]
        for i in range(size):
            j = i if every_column else int(rows.columns[start + i])
            z[i] *= _uniform(seed + done * d + j) < keep[j]
            error -= z[i] * a[j]
        step, lasting = rate * error / curvatures[k], 1 - done / len(order)
        for i in range(size):
            j = i if every_column else int(rows.columns[start + i])
            change = step * z[i] / keep[j]
            a[j] += change
            mean[j] += lasting * change
