"""The certificate of a `LeastSquaresClassifier`, from its weights and the data alone."""

from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._models.block_inputs import is_blockwise, read_blocks
from separatrix._models.inputs import check_features, check_weights, encode_known
from separatrix._models.linear.least_squares.estimator import (
    LeastSquaresClassifier,
    compress_blocks,
    indicator_targets,
    rescale_objective,
)
from separatrix._models.linear.ridge import certify_ridge


def verify_least_squares(
    model: LeastSquaresClassifier, X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    """Return one certificate, for all the classes together."""
    k, d = len(model.classes_), model.n_features_in_
    if is_blockwise(X):
        data, _ = read_blocks(model, (X, y, sample_weight), fitting=False)
        X, targets, weights = compress_blocks(data, k, d)
    else:
        X = check_features(model, X, fitting=False)
        targets = indicator_targets(encode_known(y, X.shape[0], model.classes_), k)
        weights = check_weights(sample_weight, X.shape[0])
    penalties = np.full(d, float(model.alpha))
    found = certify_ridge(X, targets, weights, penalties, True, model.coef_, model.intercept_)
    return [rescale_objective(found, k)]
