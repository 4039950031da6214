"""From class moments to covariances: pooled and shrunk, on standardised columns.

Covariances have the shape (groups, columns, columns), or (groups, columns) if they are diagonal.
"""

from typing import NamedTuple

import numpy as np

from separatrix._core.types import Floats
from separatrix._models.generative.class_moments import Moments, sum_by_group
from separatrix._models.generative.density import FLOOR, Options
from separatrix._models.generative.masked import safe_divide

EPS = float(np.finfo(float).eps)


class Standardised(NamedTuple):
    means: Floats  # (classes, columns), in the columns' own units, like the next two
    centre: Floats
    spread: Floats  # the standard deviation over all classes; 0 for a constant column
    covariance: Floats  # shrunk, but not floored


def standardised(moments: Moments, options: Options) -> Standardised:
    counts, unit = moments.counts, moments.unit
    shares = safe_divide(counts, counts.sum(axis=0))
    origin = moments.means[counts.argmax(axis=0), np.arange(len(unit))]
    centre = origin + np.sum(shares * (moments.means - origin), axis=0)
    means = np.where(counts > 0, moments.means, centre)
    within = safe_divide(moments.squares.sum(axis=0), counts.sum(axis=0))
    spread = np.sqrt(within + np.sum(shares * (means - centre) ** 2, axis=0))
    spread[spread <= 2 * EPS * np.abs(centre)] = 0
    inverse = safe_divide(np.ones_like(spread), spread)

    groups = len(counts) if options.per_class else 1
    weight, pooled = sum_by_group(counts, groups), within * inverse**2
    variances = safe_divide(sum_by_group(moments.squares, groups) * inverse**2, weight, pooled)
    if moments.scatter is None:
        S, target = variances, pooled
    else:
        scatter = moments.scatter * np.outer(inverse, inverse)
        S, target = _covariances(scatter, variances, weight, moments.pair_counts), np.diag(pooled)
    shrinkage = np.full(groups, options.shrinkage or 0.0)
    if options.shrinkage is None:
        rows = weight.max(axis=1) - np.count_nonzero(counts.any(axis=1)) * (groups == 1)
        shrinkage = _best_shrinkage(S, variances, pooled, np.maximum(rows, 1))
    S = S + shrinkage.reshape(-1, *[1] * target.ndim) * (target - S)
    return Standardised(means * unit, centre * unit, spread * unit, S)


def _covariances(
    scatter: Floats, variances: Floats, weight: Floats, pair_counts: Floats | None
) -> Floats:
    root, diagonal = np.sqrt(weight), np.arange(weight.shape[1])
    # With missing cells this understates the correlations, but it is never indefinite.
    zero_filled = safe_divide(scatter, root[:, :, None] * root[:, None, :])
    zero_filled[:, diagonal, diagonal] = variances
    if pair_counts is None:
        return zero_filled
    # Pairwise-complete covariances are consistent, but by chance can be nearly singular. Bound
    # them below by a fraction of `zero_filled` that falls as the number of rows grows.
    pairwise = safe_divide(scatter, sum_by_group(pair_counts, len(scatter)), zero_filled)
    min_weight = np.where(weight > 0, weight, np.inf).min(axis=1, keepdims=True)
    lower_bound = np.minimum(2 * np.sqrt(len(diagonal) / min_weight), 1)
    # Any factor L will do, but Cholesky's would round away the variance floor beside a large one.
    values, vectors = np.linalg.eigh(zero_filled)
    deviations = np.sqrt(np.maximum(values, FLOOR))[:, None, :]
    L, whitening = vectors * deviations, vectors / deviations
    change = whitening.transpose(0, 2, 1) @ (pairwise - zero_filled) @ whitening
    return np.asarray(zero_filled + L @ _floored(change, lower_bound - 1) @ L.transpose(0, 2, 1))


def _best_shrinkage(S: Floats, variances: Floats, pooled: Floats, rows: Floats) -> Floats:
    """Return Σ var(S_ij) / Σ (S_ij − target_ij)², the shrinkage of Schäfer and Strimmer.

    The variances are those of Gaussian data, so no further statistic is needed. Columns are
    scaled by their pooled variances, and the noise term takes no class's variance to be smaller.
    """
    varies = pooled > FLOOR
    v = variances[:, varies] / pooled[varies]
    bounded = np.maximum(v, 1)
    noise, distance = np.zeros(len(S)), np.sum((v - 1) ** 2, axis=1)
    if len(S) > 1:  # A shared covariance already has the target's diagonal.
        noise += 2 * np.sum(bounded**2, axis=1)
    if S.ndim == 3:
        scale = safe_divide(varies * 1.0, pooled)
        off_diagonal = np.square(S * (1 - np.eye(len(pooled)))) @ scale @ scale
        noise += bounded.sum(axis=1) ** 2 - np.sum(bounded**2, axis=1) + off_diagonal
        distance += off_diagonal
    return np.minimum(safe_divide(noise / rows, distance, 1.0), 1)


def _floored(S: Floats, lower_bound: Floats) -> Floats:
    """Raise the eigenvalues to `lower_bound`."""
    values, vectors = np.linalg.eigh(S)
    lift = vectors * np.sqrt(np.maximum(lower_bound - values, 0))[:, None, :]
    return np.asarray(S + lift @ lift.transpose(0, 2, 1))
