"""The certificate of a `LogisticRegression`, from its stored parameters and the data alone."""

from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._core.types import Floats
from separatrix._models.block_inputs import in_blocks
from separatrix._models.linear.blocks.verify import verify_blocks
from separatrix._models.linear.logistic.estimator import LogisticRegression
from separatrix._models.linear.logistic.firth_objective import firth_point
from separatrix._models.linear.newton.curvature import curved
from separatrix._models.linear.newton.losses import Loss, log_loss
from separatrix._models.linear.penalised_verify import Claim
from separatrix._runtime.threads import single_threaded_blas

# The Newton steps that may be spent to confirm a claim of "optimal".
_MOST_STEPS = 8


def verify_logistic(
    model: LogisticRegression, X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    """Return one certificate, for all the classes together."""
    if in_blocks(X):
        return verify_blocks(model, (X, y, sample_weight), hinge=False)
    with np.errstate(all="ignore"):
        claim = Claim.of(model, X, y, sample_weight)
        if model.firth:
            return [_firth(claim)]
        loss = log_loss(len(claim.weights))
        given = loss, claim.training.y, claim.weights, _stored_pull(model, claim, loss)
        certificate = claim.certify(*given)
        if certificate.status == "stopped":
            steps = _MOST_STEPS if model.certificate_.status == "optimal" else 0
            certificate = claim.certify(*given, known_bound=_fresh_bound(claim, loss, steps))
        return [certificate]


def _stored_pull(model: LogisticRegression, claim: Claim, loss: Loss) -> Floats:
    """Return the pulls at a stored point, moved along a stored step."""
    problem, y = claim.problem, claim.training.y
    if model._dual is None or model._dual.shape[1:] != claim.weights.shape:
        return np.zeros((len(claim.weights), len(y)))
    anchor, step = dual = model._dual.copy()
    dual[:, :, -1] += dual[:, :, :-1] @ (problem.design.centre - model._centre)
    _, pull, curvature = loss.expand(claim.scores(anchor), y, problem.w)
    return pull - curved(curvature, claim.scores(step))


def _fresh_bound(claim: Claim, loss: Loss, steps: int) -> float:
    """Return the bound from a Newton step at the model's weights, or at most `steps` beyond them.

    Where columns are nearly collinear, the scores' rounding spoils the stored pulls.
    """
    with single_threaded_blas():
        problem = claim.problem.without_collinear_columns().changed(max_iter=steps)
        rows = problem.rows(loss, claim.training.y, len(claim.weights))
        theta = problem.design.theta_of(claim.weights)
        return problem.minimise(rows, theta, problem.gauge()).proof.bound


def _firth(claim: Claim) -> Certificate:
    scores = claim.scores(claim.weights)
    if len(scores) > 1:
        scores = scores[1:] - scores[0]
    design = claim.problem.without_collinear_columns().design
    point = firth_point(design, scores, claim.training.y, claim.training.s)
    if point is None:
        return Certificate("stopped", np.inf, None, np.inf, 0, 0.0)
    done = point.residual <= claim.problem.settings.tol and claim.is_allowed
    return Certificate(
        "stationary" if done else "stopped", point.objective, None, point.residual, 0, 0.0
    )
