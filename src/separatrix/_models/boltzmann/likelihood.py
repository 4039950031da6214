"""The partition function Z, samples and pseudo-likelihood of an RBM without labels."""

import math

import numpy as np
from scipy.special import logit

from separatrix._core.types import Floats, Ints
from separatrix._models.boltzmann.compiled import (
    sample_bernoulli,
    sigmoid_in_place,
    softplus_sums,
    softplus_totals,
)
from separatrix._models.boltzmann.machine import MAX_STATES, bit_patterns, softmax
from separatrix._models.boltzmann.restricted import RestrictedMachine

_RUNS = 128
_TEMPERATURES = 2000
_BURN_IN = 1000
# The pseudo-likelihood flips this many columns of a row, or all if there are no more.
_FLIPS = 8


def annealed_log_partition(
    machine: RestrictedMachine, chains: Floats, rng: np.random.Generator
) -> tuple[float, float]:
    """Estimate log Z by annealed importance sampling; return it and its standard error.

    The path is p_β(v, h) ∝ exp((1 − β) aᵀv + β (cᵀv + dᵀh + vᵀWh)). At β = 0 the inputs are
    independent, with log odds a that match the means under the hidden states `chains`.
    """
    base = logit(0.01 + 0.98 * machine.visible_means(chains).mean(axis=0))
    log_ratios = np.full(_RUNS, np.logaddexp(0, base).sum() + machine.hidden * math.log(2))
    P = np.tile(base, (_RUNS, 1))
    step = 1 / _TEMPERATURES
    for beta in np.linspace(step, 1, _TEMPERATURES):
        sigmoid_in_place(P)
        V = sample_bernoulli(P, rng)
        Z = machine.hidden_logits(V)
        log_ratios += step * (V @ (machine.visible_bias - base))
        log_ratios += (softplus_totals(beta * Z) - softplus_totals((beta - step) * Z))[:, 0]
        Z *= beta
        sigmoid_in_place(Z)
        P = beta * machine.visible_logits(sample_bernoulli(Z, rng)) + (1 - beta) * base
    importance, log_sum = softmax(log_ratios[None])
    # The standard error of a logarithm is the relative one of its argument.
    return float(log_sum[0] - math.log(_RUNS)), float(importance.std(ddof=1) * math.sqrt(_RUNS))


def sample_inputs(
    machine: RestrictedMachine, chains: Floats, n: int, rng: np.random.Generator
) -> Floats:
    """Draw n rows: exactly if a layer can be enumerated, else by Gibbs sweeps from `chains`."""
    states = machine.states_to_enumerate
    if states > MAX_STATES:
        H = chains[rng.integers(len(chains), size=n)]
        for block in machine.blocks(n):
            for _ in range(_BURN_IN):
                machine.gibbs_step(H[block], rng)
    elif states == machine.visible_states:
        return machine.visible_states_at(rng.choice(states, n, p=machine.visible_distribution()[0]))
    else:
        H = bit_patterns(rng.choice(states, n, p=machine.hidden_distribution()[0]), machine.hidden)
    return machine.sample_visible(H, rng)


def pseudo_likelihood(
    machine: RestrictedMachine, X: Floats, row_weights: Floats
) -> tuple[Floats, Floats]:
    """Return each row's Σ_i log p(x_i | the rest), and the gradient in c of their weighted sum.

    With many columns the sum is estimated from a few, which depend on the row alone.
    """
    d = machine.inputs
    columns = _columns_to_flip(X)
    scale = d / columns.shape[1]
    changes = 1 - 2 * np.take_along_axis(X, columns, axis=1)
    Z = machine.hidden_logits(X)
    gains = softplus_sums(Z, machine.weights, columns, changes) - softplus_totals(Z)
    gains += changes * machine.visible_bias[columns]
    logs = -scale * np.logaddexp(0, gains).sum(axis=1)
    sigmoid_in_place(gains)
    derivatives = np.bincount(columns.ravel(), (gains * changes * row_weights[:, None]).ravel(), d)
    return logs, -scale * derivatives


def _columns_to_flip(X: Floats) -> Ints:
    """Return evenly spaced columns for each row, from a start that hashes the row's bits."""
    d = X.shape[1]
    flips = min(d, _FLIPS)
    bits = np.packbits(X > 0.5, axis=1)
    keys = np.arange(1, bits.shape[1] + 1) ** 2 % 65_521 * 40_503 % 65_521
    starts = (bits @ keys.astype(np.float64)).astype(np.int64) % 1_000_003
    return np.asarray((starts[:, None] + np.arange(flips) * d // flips) % d)
