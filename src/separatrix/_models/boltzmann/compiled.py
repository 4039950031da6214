"""Compiled loops over binary units. A unit's logit z is its log odds of being on."""

import math
from typing import Any

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._numerics.exponential import exp_neg
from separatrix._numerics.random import uniform_at
from separatrix._runtime.jit import jit, jit_inner


@jit_inner
def sigmoid(z: Any) -> Any:
    e, one = exp_neg(abs(z)), np.float32(1)
    return (one if z >= 0 else e) / (one + e)


@jit
def sigmoid_in_place(Z: Floats) -> None:
    """Replace each logit z by σ(z)."""
    for r in range(len(Z)):
        z = Z[r]
        for j in range(len(z)):
            z[j] = sigmoid(z[j])


def sample_bernoulli(P: Floats, rng: np.random.Generator) -> Floats:
    """Return zeros and ones, the ones with probabilities P."""
    out = np.empty(P.shape, P.dtype)
    _sample_bernoulli(P.ravel(), np.uint64(rng.bit_generator.random_raw()), out.ravel())
    return out


@jit
def _sample_bernoulli(p: Floats, key: Any, out: Floats) -> None:
    for i in range(len(p)):
        out[i] = uniform_at(key, i) < p[i]


@jit
def softplus_sums(Z: Floats, shifts: Floats, indices: Ints, scales: Floats) -> Floats:
    """Return out[r, m] = Σ_j softplus(Z[r, j] + scales[r, m] × shifts[picks[r, m], j]).

    softplus(z) = max(z, 0) + log(1 + exp(−|z|)), and many logarithms are that of one product.
    """
    width = Z.shape[1]
    out = np.empty(indices.shape)
    ramps, factors = np.zeros(width + 3, Z.dtype), np.ones(width + 3, Z.dtype)
    for r in range(len(Z)):
        z = Z[r]
        for m in range(indices.shape[1]):
            shift, scale = shifts[indices[r, m]], scales[r, m]
            for j in range(width):
                t = z[j] + scale * shift[j]
                ramps[j] = np.float32(0) if t < 0 else t
                factors[j] = np.float32(1) + exp_neg(abs(t))
            total, product = 0.0, 1.0
            for j in range(0, width, 4):
                total += (ramps[j] + ramps[j + 1]) + (ramps[j + 2] + ramps[j + 3])
                product *= (factors[j] * factors[j + 1]) * (factors[j + 2] * factors[j + 3])
                if product > 1e300:
                    total, product = total + math.log(product), 1.0
            out[r, m] = total + math.log(product)
    return out


def softplus_totals(Z: Floats, shifts: Floats | None = None) -> Floats:
    """Return Σ_j softplus(Z[r, j] + shifts[k, j]) for each r and k; one column without shifts."""
    if shifts is None:
        shifts = np.zeros((1, Z.shape[1]), Z.dtype)
    indices = np.empty((len(Z), len(shifts)), np.int64)
    indices[:] = np.arange(len(shifts))
    return softplus_sums(np.ascontiguousarray(Z), shifts, indices, np.ones(indices.shape, Z.dtype))


@jit
def weighted_sigmoid_sums(Z: Floats, shifts: Floats, weights: Floats, by_shift: Floats) -> Floats:
    """Return Σ_k weights[r, k] σ(Z[r] + shifts[k]), and add the sums over r to `by_shift`."""
    by_row = np.zeros(Z.shape, Z.dtype)
    for r in range(len(Z)):
        for k in range(len(shifts)):
            weight, z, shift = weights[r, k], Z[r], shifts[k]
            row_total, shift_total = by_row[r], by_shift[k]
            if weight != 0:
                for j in range(len(z)):
                    term = weight * sigmoid(z[j] + shift[j])
                    row_total[j] += term
                    shift_total[j] += term
    return by_row


@jit_inner
def _set_unit(s: Floats, z: Floats, J: Floats, unit: int, value: float) -> None:
    """Change one unit of the state s, and the logits z of those coupled to it."""
    change, s[unit], couplings = value - s[unit], value, J[unit]
    if change != 0:
        for j in range(len(z)):
            z[j] += change * couplings[j]


@jit
def mean_field(Z: Floats, J: Floats, max_sweeps: int, tol: float) -> Floats:
    """Return mean-field probabilities for units with external inputs Z and couplings J.

    Units are updated one at a time, so each update raises the variational bound.
    """
    means, z = np.zeros(Z.shape), np.empty(len(J))
    for r in range(len(Z)):
        for j in range(len(J)):
            z[j] = Z[r, j]
        for _ in range(max_sweeps):
            largest = 0.0
            for j in range(len(J)):
                mean = sigmoid(z[j])
                largest = max(largest, abs(mean - means[r, j]))
                _set_unit(means[r], z, J, j, mean)
            if largest < tol:
                break
    return means


@jit
def gibbs_sweep(S: Floats, Z: Floats, J: Floats, first: int, last: int, uniform: Floats) -> None:
    """Draw each unit of the states S in turn, given the rest, and keep their logits Z current.

    Units `first` to `last` are one softmax group, with no couplings among them.
    """
    for r in range(len(S)):
        s, z, u = S[r], Z[r], uniform[r]
        for j in range(len(J) - 1, -1, -1):
            if not first <= j < last:
                _set_unit(s, z, J, j, 1.0 if u[j] < sigmoid(z[j]) else 0.0)
            elif j == first:
                winner, best = first, -np.inf
                for k in range(first, last):
                    noisy = z[k] - math.log(-math.log(u[k]))  # The Gumbel-max trick.
                    if noisy > best:
                        winner, best = k, noisy
                for k in range(first, last):
                    _set_unit(s, z, J, k, 1.0 if k == winner else 0.0)
