"""The certificate of a `LogisticRegression`, from its stored parameters and the data alone."""

from typing import Any

import numpy as np

from separatrix._certificate import Certificate
from separatrix._estimators.block_inputs import in_blocks
from separatrix._estimators.logistic import LogisticRegression
from separatrix._math.collinearity import independent
from separatrix._math.curvature import Hessians, curved
from separatrix._math.design_products import moments_of, scores_of
from separatrix._math.firth import firth_point
from separatrix._math.losses import log_loss
from separatrix._operations.penalised_certificate import Claim
from separatrix._operations.verify_blocks import verify_blocks
from separatrix._runtime.monitor import Monitor
from separatrix._solvers.linear.preconditioners import LARGEST_HESSIAN, factored
from separatrix._types import Floats


def verify_logistic(
    model: LogisticRegression, X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    """The dual variables are the probabilities at a stored point, moved along a stored step."""
    if in_blocks(X):
        return verify_blocks(model, (X, y, sample_weight), hinge=False)
    with np.errstate(all="ignore"):
        claim = Claim.of(model, X, y, sample_weight)
        if model.firth:
            return [_firth(claim)]
        loss, codes = log_loss(len(claim.weights)), claim.training.y
        if model._dual is None or model._dual.shape[1:] != claim.weights.shape:
            return [
                claim.certify(
                    loss, codes, claim.weights, np.zeros((len(claim.weights), len(codes)))
                )
            ]
        anchor, step = dual = model._dual.copy()
        dual[:, :, -1] += dual[:, :, :-1] @ (claim.design.centre - model._centre)
        _, pull, curvature = loss.expand(claim.scores(anchor), codes, claim.w)
        pull -= curved(curvature, claim.scores(step))
        certificate = claim.certify(loss, codes, claim.weights, pull)
        if (
            certificate.gap == 1
            and not claim.settings.is_penalised
            and anchor.size <= LARGEST_HESSIAN
        ):
            certificate = claim.certify(
                loss, codes, claim.weights, _refined(claim, pull, curvature)
            )
        return [certificate]


def _refined(claim: Claim, pull: Floats, curvature: Floats) -> Floats:
    """Restore Σ ρ zᵀ = 0, which the scores' rounding spoils where columns are nearly collinear."""
    Z = independent(claim.design, Monitor()).rows
    V = moments_of(Z, pull)
    step = factored(Hessians(Z).whole(curvature), np.zeros(V.size))(V.ravel())
    return pull - curved(curvature, scores_of(Z, step.reshape(V.shape)))


def _firth(claim: Claim) -> Certificate:
    scores = claim.scores(claim.weights)
    if len(scores) > 1:
        scores = scores[1:] - scores[0]
    point = firth_point(
        independent(claim.design, Monitor()), scores, claim.training.y, claim.training.s
    )
    if point is None:
        return Certificate("stopped", np.inf, None, np.inf, 0, 0.0)
    done = point.residual <= claim.settings.tol and claim.is_allowed
    return Certificate(
        "stationary" if done else "stopped", point.objective, None, point.residual, 0, 0.0
    )
