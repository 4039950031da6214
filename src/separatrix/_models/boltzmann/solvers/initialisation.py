"""The initial weights of a Boltzmann classifier."""

import numpy as np
from scipy.special import logit

from separatrix._models.boltzmann.machine import Machine
from separatrix._models.boltzmann.solvers.problem import Problem
from separatrix._models.boltzmann.unrestricted import UnrestrictedMachine

# Keeps the bias of a unit that is never on, or always on, finite.
_MIN_MEAN = 1e-3


def initialise(machine: Machine, problem: Problem, rng: np.random.Generator) -> None:
    """Give the visible units the data's means, and the hidden ones random, centred logits.

    Small weights would not do: the model with none is a saddle point, and for a target such as
    parity a very flat one.
    """
    d, labels = machine.inputs, machine.labels
    priors = np.bincount(problem.codes, problem.row_weights, labels)
    means = np.concatenate([problem.input_means(), priors])
    W = rng.normal(0, 1 / np.sqrt(machine.visible), machine.weights.shape)
    machine.weights[:] = W
    if isinstance(machine, UnrestrictedMachine):
        machine.couplings += machine.couplings.T.copy()
    machine.hidden_bias[:] = -means @ W
    machine.visible_bias[:d] = logit(np.clip(means[:d], _MIN_MEAN, 1 - _MIN_MEAN))
    machine.visible_bias[d:] = np.log(np.maximum(priors, 1e-30))
    # The hidden units start half on, and this cancels their effect on the visible units.
    machine.visible_bias -= W.sum(axis=1) / 2
