"""The certificate of a penalised linear model, from its weights and rows in blocks.

No dual variables are stored for such rows. A Newton step from the model's weights gives new ones.
"""

from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._core.errors import DataError
from separatrix._core.types import Floats
from separatrix._models.linear.blocks.newton import problem_of, without_collinear_columns
from separatrix._models.linear.blocks.row_sums import BlockRows
from separatrix._models.linear.newton.design import centred
from separatrix._models.linear.newton.duality import relative_gap
from separatrix._models.linear.newton.losses import SQUARED_HINGE, Loss, log_loss
from separatrix._models.linear.penalised import BlockTraining, holds_fixed_values
from separatrix._models.linear.penalised_verify import refused
from separatrix._runtime.monitor import Monitor


def verify_blocks(model: Any, given: tuple[Any, Any, Any], hinge: bool) -> list[Certificate]:
    """Return one certificate, or under the squared `hinge` one for each class against the rest."""
    settings = model._settings()
    model._check_block_settings(settings)
    training, _ = BlockTraining.of(model, given, fitting=False)
    data, lines = training.data, training.lines
    if len(data.totals) < 2:
        raise DataError("These rows hold only one class, so they are not the training data.")
    problem = problem_of(data, settings, Monitor())
    reduced = without_collinear_columns(problem, data).changed(max_iter=0)
    design, penalty = problem.design, problem.penalty
    weights = centred(model._dense_coef[lines], np.asarray(model.intercept_)[lines], design.centre)
    is_allowed = holds_fixed_values(model, lines)

    def certify(loss: Loss, weights: Floats, side: int | None) -> Certificate:
        rows, theta = BlockRows(data, design, loss, len(weights), side), design.theta_of(weights)
        objective = rows.start(theta) + penalty.value(theta)
        residual = problem.steepest(theta, rows.gradient()) / data.rows
        rows = BlockRows(data, reduced.design, loss, len(weights), side)
        proof = reduced.minimise(rows, reduced.design.theta_of(weights), reduced.gauge()).proof
        gap = relative_gap(objective, proof.bound, rows.size.at_zero)
        found = problem.certificate(objective, gap, residual)
        return found if is_allowed else refused(found)

    with np.errstate(all="ignore"):
        if not hinge:
            return [certify(log_loss(len(weights)), weights, None)]
        pairs = zip(weights, training.sides, strict=True)
        return [certify(SQUARED_HINGE, line[None], side) for line, side in pairs]
