"""The certificate of a `LinearSVC`, from its weights, its multipliers and the data alone."""

from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._core.errors import DataError
from separatrix._models.block_inputs import in_blocks
from separatrix._models.inputs import check_features, check_target
from separatrix._models.linear.blocks.verify import verify_blocks
from separatrix._models.linear.newton.losses import SQUARED_HINGE, Hinge, Loss
from separatrix._models.linear.penalised_verify import Claim
from separatrix._models.linear.svm.estimator import LinearSVC
from separatrix._numerics.rows import in_layout
from separatrix._runtime.cluster.blocks import Blocks


def verify_linear_svc(model: LinearSVC, X: Any, y: Any, sample_weight: Any) -> list[Certificate]:
    """Return one certificate for each class against the rest."""
    if model._multipliers.shape[1] == 0 and not in_blocks(X):  # It was fitted on blocks.
        X = in_layout(check_features(model, X, fitting=False), as_sparse=False)
        X = Blocks([(0, X, check_target(y, len(X)), sample_weight)])
    if in_blocks(X):
        return verify_blocks(model, (X, y, sample_weight), hinge=True)
    with np.errstate(all="ignore"):
        claim, stored = Claim.of(model, X, y, sample_weight), model._multipliers
        kept, sides = claim.training.kept, claim.training.sides
        if stored.shape[1] != len(kept):
            raise DataError(
                f"The model was fitted on {stored.shape[1]} rows, and X has {len(kept)}."
                " A certificate is about the training data: pass that, in the same order."
            )
        pulls = np.zeros((len(sides), len(claim.training.y)))
        if stored.shape[0] == len(sides):
            pulls = stored.toarray()[:, kept] / claim.problem.unit
        smooth = model.loss == "squared_hinge"
        loss: Loss = SQUARED_HINGE if smooth else Hinge()
        return [
            claim.certify(loss, side, weights[None], pull[None], smooth)
            for side, weights, pull in zip(sides, claim.weights, pulls, strict=True)
        ]
