"""The distribution p(x) of a restricted machine without labels: its Z, samples and conditionals."""

import math

import numpy as np
from scipy.special import logit

from separatrix._core.types import Floats, Ints
from separatrix._models.boltzmann.compiled import (
    draw,
    softplus_sums,
    softplus_totals,
    to_probabilities,
)
from separatrix._models.boltzmann.machine import MOST_STATES, bit_patterns, softmax
from separatrix._models.boltzmann.restricted import Restricted

_RUNS = 128
_TEMPERATURES = 2000
_BURN_IN = 1000
# The pseudo-likelihood flips this many columns of a row, or all if there are no more.
_FLIPS = 8


def annealed_log_partition(
    machine: Restricted, chains: Floats, rng: np.random.Generator
) -> tuple[float, float]:
    """Estimate log Z by annealed importance sampling; return it and its standard error.

    The path is p_β(v, h) ∝ exp((1 − β) aᵀv + β (cᵀv + dᵀh + vᵀWh)). At β = 0 the inputs are
    independent, with log odds a that match the means under the hidden states `chains`.
    """
    base = logit(0.01 + 0.98 * machine.visible_means(chains).mean(axis=0))
    log_weights = np.full(_RUNS, np.logaddexp(0, base).sum() + machine.hidden * math.log(2))
    P = np.tile(base, (_RUNS, 1))
    step = 1 / _TEMPERATURES
    for beta in np.linspace(step, 1, _TEMPERATURES):
        to_probabilities(P)
        V = draw(P, rng)
        Z = machine.hidden_fields(V)
        log_weights += step * (V @ (machine.visible_bias - base))
        log_weights += (softplus_totals(beta * Z) - softplus_totals((beta - step) * Z))[:, 0]
        Z *= beta
        to_probabilities(Z)
        P = beta * machine.visible_fields(draw(Z, rng)) + (1 - beta) * base
    shares, log_sum = softmax(log_weights[None])
    # The standard error of a logarithm is the relative one of its argument.
    return float(log_sum[0] - math.log(_RUNS)), float(shares.std(ddof=1) * math.sqrt(_RUNS))


def sample_inputs(machine: Restricted, chains: Floats, n: int, rng: np.random.Generator) -> Floats:
    """Draw n rows: exactly if a layer can be enumerated, else by Gibbs sweeps from `chains`."""
    states = machine.states_to_enumerate
    if states > MOST_STATES:
        H = chains[rng.integers(len(chains), size=n)]
        for block in machine.blocks(n):
            for _ in range(_BURN_IN):
                machine.advance(H[block], rng)
    elif states == machine.visible_states:
        return machine.numbered_visibles(rng.choice(states, n, p=machine.visible_chances()[0]))
    else:
        H = bit_patterns(rng.choice(states, n, p=machine.hidden_chances()[0]), machine.hidden)
    return machine.draw_visible(H, rng)


def pseudo_likelihood(machine: Restricted, X: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Return each row's Σ_i log p(x_i | the rest), and their weighted sum's slopes in c.

    With many columns the sum is estimated from a few, which depend on the row alone.
    """
    d = machine.inputs
    columns = _columns_to_flip(X)
    scale = d / columns.shape[1]
    changes = 1 - 2 * np.take_along_axis(X, columns, axis=1)
    Z = machine.hidden_fields(X)
    gains = softplus_sums(Z, machine.weights, columns, changes) - softplus_totals(Z)
    gains += changes * machine.visible_bias[columns]
    logs = -scale * np.logaddexp(0, gains).sum(axis=1)
    to_probabilities(gains)
    slopes = np.bincount(columns.ravel(), (gains * changes * shares[:, None]).ravel(), d)
    return logs, -scale * slopes


def _columns_to_flip(X: Floats) -> Ints:
    """Return evenly spaced columns for each row, from a start that hashes the row's bits."""
    d = X.shape[1]
    flips = min(d, _FLIPS)
    bits = np.packbits(X > 0.5, axis=1)
    keys = np.arange(1, bits.shape[1] + 1) ** 2 % 65_521 * 40_503 % 65_521
    starts = (bits @ keys.astype(np.float64)).astype(np.int64) % 1_000_003
    return np.asarray((starts[:, None] + np.arange(flips) * d // flips) % d)
