"""Whether a likelihood over blocks has a maximum: the tests of `logistic.py`, on few rows.

A witness is sought on a working set of rows. Those whose margins it lowers join the set, until it
lowers none or there is none.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from separatrix._core.errors import SeparationError
from separatrix._core.types import Floats, Ints
from separatrix._models.linear.blocks.row_sums import design_matrix
from separatrix._models.linear.logistic.firth_objective import with_reference
from separatrix._models.linear.logistic.separation import (
    RESOLUTION,
    by_single_columns,
    find_witness,
)
from separatrix._models.linear.logistic.solver import proves_maximum
from separatrix._models.linear.newton.design import rows_of, uncentred
from separatrix._models.linear.newton.problem import LARGEST_INFORMATION, Problem
from separatrix._models.linear.newton.row_sums import RowSums
from separatrix._models.linear.newton.solver import Minimum
from separatrix._numerics.block_data import Block, Data

_BATCH, _MOST_ROUNDS = 512, 30

# How much each row of Z, with its class, is wanted. It takes the place of a `Block`'s weights.
Urgency = Callable[[Floats, Ints], Floats]


def refuse_telling_columns(data: Data, intercept: bool) -> None:
    """Raise `SeparationError` if a column alone sets a class apart. Its ends in each class tell."""
    k = len(data.totals)

    def ends(block: Block) -> Floats:
        parts = [block.X[block.y == c] for c in range(k)]
        return np.array([(s * X).max(axis=0, initial=-np.inf) for s in (1, -1) for X in parts])

    X = data.blocks.reduce(ends, lambda a, b: np.maximum(a, b)) * np.repeat([1, -1], k)[:, None]
    if (witness := by_single_columns(X, np.tile(np.arange(k), 2), k, intercept)) is not None:
        raise SeparationError("The classes separate.", witness)


def insist_on_maximum(data: Data, problem: Problem, rows: RowSums, found: Minimum) -> Floats | None:
    """Raise `SeparationError` unless a maximum exists. Return I⁻¹, if it can be had in time."""
    design, binary = problem.design, len(found.theta) == 1
    theta, last = (with_reference(v) if binary else v for v in (found.theta, found.proof.step))
    skip, covariance = 0 if binary else design.shape[1], None
    if theta[1:].size <= LARGEST_INFORMATION and found.limit != "max_time":
        covariance = _inverse(rows.hessian(math.inf, False)[skip:, skip:])
    if covariance is not None:
        flat = -covariance @ found.gradient.ravel()[skip:]
        step = with_reference(flat.reshape(len(theta) - 1, -1))

        def sizes(block: Block) -> tuple[float, float]:
            Z = design_matrix(design, block)
            return np.ptp(Z @ step.T, axis=1).max(), block.s @ np.square(Z).sum(axis=1)

        change, norms = data.blocks.reduce(sizes, lambda a, b: (max(a[0], b[0]), a[1] + b[1]))
        if proves_maximum(covariance, change, norms * data.rows / data.totals.sum()):
            return covariance
    if (witness := _witness(data, problem, theta, last)) is not None:
        weights = uncentred(design.centred_weights(witness), design.centre)
        raise SeparationError("The classes separate.", np.column_stack(weights))
    return None if problem.monitor.out_of_time() else covariance


def _inverse(information: Floats) -> Floats | None:
    try:
        inverse = linalg.cho_solve(linalg.cho_factor(information), np.eye(len(information)))
    except (linalg.LinAlgError, ValueError):
        return None
    return np.asarray(inverse) if np.isfinite(inverse).all() else None


def _witness(data: Data, problem: Problem, theta: Floats, last: Floats) -> Floats | None:
    design, batch = problem.design, max(_BATCH, 2 * theta.size)

    def most_urgent(urgency: Urgency) -> Block:
        def pick(block: Block) -> Block:
            Z = design_matrix(design, block)
            return _first(batch, Block(Z, block.y, urgency(Z, block.y)))

        picked: Block = data.blocks.reduce(pick, partial(_first, batch))
        return picked

    # The rows nearest to being wrong, and those that the last step moved furthest.
    chosen = [
        most_urgent(lambda Z, y: -_margins(theta, Z, y).sum(axis=1)),
        most_urgent(lambda Z, y: np.ptp(Z @ last.T, axis=1)),
    ]
    for _ in range(_MOST_ROUNDS):
        Z, y, _ = map(np.concatenate, zip(*chosen, strict=True))
        few = replace(design, rows=rows_of(Z))
        witness = find_witness(few, y, theta, [last, theta], problem.monitor)
        if witness is None:
            break
        chosen.append(most_urgent(partial(_shortfall, witness)))
        if chosen[-1].s.max() <= 0:
            return witness
    return None


def _margins(direction: Floats, Z: Floats, y: Ints) -> Floats:
    f = Z @ direction.T
    return np.asarray(f[np.arange(len(y)), y, None] - f)


def _shortfall(witness: Floats, Z: Floats, y: Ints) -> Floats:
    noise = RESOLUTION * (np.abs(Z) @ np.abs(witness).max(axis=0))
    return np.asarray(-_margins(witness, Z, y).min(axis=1) - noise)


def _first(count: int, *blocks: Block) -> Block:
    Z, y, urgency = map(np.concatenate, zip(*blocks, strict=True))
    kept = np.argsort(-urgency, kind="stable")[:count]
    return Block(Z[kept], y[kept], urgency[kept])
