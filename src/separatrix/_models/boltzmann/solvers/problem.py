"""What a Boltzmann machine is trained for, and the objective that its certificate reports.

Training minimises the weighted mean of −α log p(y | x) − β log p(x, y). The second term needs Z,
so a certificate reports it only after exact training. Otherwise it reports a loss that needs no
Z: −log p(y | x), or without labels the negative log pseudo-likelihood.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from separatrix._core.certificate import StopReason
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.boltzmann.likelihood import pseudo_likelihood
from separatrix._models.boltzmann.machine import Machine, dense_rows, label_loss
from separatrix._models.boltzmann.restricted import RestrictedMachine

# Exact training is stationary when no derivative is larger.
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Problem:
    X: Matrix
    codes: Ints  # zeros if the machine has no labels
    rows: Ints  # those of positive weight
    row_weights: Floats  # the sample weights, scaled to sum to 1 over `rows`
    alpha: float
    beta: float

    @classmethod
    def of(cls, X: Matrix, codes: Ints, weights: Floats, objective: str) -> Self:
        # log p(x, y) grows with the columns, and must not come to outweigh log p(y | x).
        small = min(0.05, 2 / X.shape[1])
        mixtures = {"hybrid": (1.0, small), "discriminative": (1.0, 0.0), "generative": (0.0, 1.0)}
        return cls(X, codes, np.flatnonzero(weights), weights / weights.sum(), *mixtures[objective])

    def subsampled(self, max_rows: int) -> Self:
        """Return the problem on at most that many evenly spaced rows."""
        rows = self.rows[:: -(-len(self.rows) // max_rows)]
        return replace(self, rows=rows, row_weights=self.row_weights / self.row_weights[rows].sum())

    def input_means(self) -> Floats:
        """The sums are in float64, so that dense and sparse X give the same result."""
        if sparse.issparse(self.X):
            return np.asarray(self.row_weights @ self.X)
        return np.asarray(
            np.einsum("r,ri->i", self.row_weights, self.X)
        )  # `@` would copy float32 X.

    def take(self, rows: Ints, dtype: Any = np.float64) -> tuple[Floats, Ints, Floats]:
        """Return the inputs, made dense, the labels and the weights of some rows."""
        return dense_rows(self.X, rows, dtype), self.codes[rows], self.row_weights[rows]


class SolverResult(NamedTuple):
    iterations: int
    limit: StopReason | None
    history: Floats
    chains: Floats | None = None


def exact_loss(machine: Machine, problem: Problem) -> tuple[float, Floats]:
    """Return the training objective and its gradient."""
    gradient, loss, alpha, beta = machine.zeros_like(), 0.0, problem.alpha, problem.beta
    for block in machine.blocks(len(problem.rows)):
        X, codes, row_weights = problem.take(problem.rows[block])
        if alpha:
            loss += machine.add_label_gradient(gradient, X, codes, alpha * row_weights)
        if beta:
            V = machine.with_labels(X, codes)
            loss -= beta * float(row_weights @ machine.unnormalised_log_prob(V))
            machine.add_moments(gradient, V, machine.posterior(V), -beta * row_weights)
    if beta:
        loss += beta * machine.log_partition(gradient, beta)
    return loss, gradient.theta


def objective_and_residual(
    machine: Machine, problem: Problem, exact: bool, threads: int
) -> tuple[float, float]:
    """Return the objective and the residual of a certificate.

    The residual is the objective's largest derivative: in any parameter after exact training,
    and otherwise in the biases of the units that the loss predicts.
    """
    if exact:
        loss, gradient = exact_loss(machine, problem)
        return loss, machine.largest_derivative(gradient)

    def part(block: slice) -> tuple[float, Floats]:
        X, codes, row_weights = problem.take(problem.rows[block])
        if isinstance(machine, RestrictedMachine) and not machine.labels:
            logs, derivatives = pseudo_likelihood(machine, X, row_weights)
            return -float(row_weights @ logs), derivatives
        loss, derivatives = label_loss(machine.class_logits(X), codes, row_weights)
        return loss, derivatives.sum(axis=0)

    losses, derivatives = zip(*machine.map_blocks(len(problem.rows), part, threads), strict=True)
    return float(sum(losses)), float(np.abs(sum(derivatives)).max())
