"""The certificate of a `LinearSVC`, from its weights, its multipliers and the data alone."""

from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._core.errors import DataError
from separatrix._models.block_inputs import is_blockwise
from separatrix._models.inputs import check_features, check_target
from separatrix._models.linear.newton.losses import Hinge, squared_hinge
from separatrix._models.linear.penalised_verify import StoredSolution, verify_blocks
from separatrix._models.linear.svm.estimator import LinearSVC
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.cluster.blocks import Blocks


def verify_linear_svc(model: LinearSVC, X: Any, y: Any, sample_weight: Any) -> list[Certificate]:
    """Return one certificate for each class against the rest."""
    if model._multipliers.shape[1] == 0 and not is_blockwise(X):  # It was fitted on blocks.
        X = to_dense_or_csr(check_features(model, X, fitting=False), as_sparse=False)
        X = Blocks([(0, X, check_target(y, len(X)), sample_weight)])
    if is_blockwise(X):
        return verify_blocks(model, (X, y, sample_weight), hinge=True)
    with np.errstate(all="ignore"):
        solution, stored = StoredSolution.of(model, X, y, sample_weight), model._multipliers
        kept, one_vs_rest = solution.training.kept, solution.training.one_vs_rest
        if stored.shape[1] != len(kept):
            raise DataError(
                f"The model was fitted on {stored.shape[1]} rows, and X has {len(kept)}."
                " A certificate is about the training data: pass that, in the same order."
            )
        duals = np.zeros((len(one_vs_rest), len(solution.training.y)))
        if stored.shape[0] == len(one_vs_rest):
            duals = stored.toarray()[:, kept] / solution.problem.objective_scale
        smooth = model.loss == "squared_hinge"
        loss = squared_hinge if smooth else Hinge
        return [
            solution.certify(loss(binary, solution.problem.w), weights[None], dual[None], smooth)
            for binary, weights, dual in zip(one_vs_rest, solution.weights, duals, strict=True)
        ]
