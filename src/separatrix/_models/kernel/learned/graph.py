"""The ONNX graphs of the learned kernel's models."""

import numpy as np
from scipy import sparse

from separatrix._formats.onnx.algebra import classify_by_log_proba, product, ramps
from separatrix._formats.onnx.tensors import (
    ClassifierOutputs,
    Port,
    Tensor,
    concat,
    float_output,
    op,
    where,
)
from separatrix._models.kernel.learned.kernel import MAX_DISTANCE, SMOOTHING, LearnedKernel
from separatrix._models.kernel.learned.model import (
    LearnedKernelClassifierModel,
    LearnedKernelModel,
)


def regressor_graph(model: LearnedKernelModel, X: Tensor) -> Port:
    return float_output("prediction", _outputs(model, X), 1)


def classifier_graph(model: LearnedKernelClassifierModel, X: Tensor) -> ClassifierOutputs:
    F, link, k = _outputs(model, X), model.link, len(model.classes)
    F = concat([1.0 - F, F]) if k == 2 else F
    # ONNX Runtime has no Asinh for float64.
    ratio = op("Abs", F) / link.softness
    size = op("Log", ratio + op("Sqrt", ratio * ratio + 1.0))
    curve = where(F < 0.0, -size, size)
    return classify_by_log_proba(F * link.slope + curve * link.log_slope + link.biases, k)


def _outputs(model: LearnedKernelModel, X: Tensor) -> Tensor:
    kernel = model.kernel
    tiles, U = kernel.tiles(model.centres), _warped(kernel, X)
    Z, Z_centres = concat([U, product(U, kernel.projection.T)]), [t.euclidean for t in tiles]
    norms = np.concatenate([tile.norms for tile in tiles]) + SMOOTHING
    squares = Z.reduce("SumSquare").new_axis() + norms - product(Z, 2 * np.vstack(Z_centres))
    V = np.vstack([tile.cityblock for tile in tiles])
    cityblock = ((U * kernel.cityblock_weights).new_axis(1) - V).with_row_width(V.size).reduce("L1")
    D = op("Pow", op("Max", squares, SMOOTHING), kernel.power / 2) + cityblock
    return product(op("Exp", -op("Min", D, MAX_DISTANCE)), model.dual_coef.T) + model.intercept


def _warped(kernel: LearnedKernel, X: Tensor) -> Tensor:
    """A warp is a sum of ramps, one between each two knots."""
    column, k = np.nonzero(kernel.knots[:, 1:] > kernel.knots[:, :-1])
    low, high = kernel.knots[column, k], kernel.knots[column, k + 1]
    rises = np.diff(kernel.heights)[column, k]
    sums = sparse.csr_array((rises, (column, np.arange(len(k)))), (len(kernel.columns), len(k)))
    return product(ramps(X.take(kernel.columns[column]), low, high), sums) + kernel.heights[:, 0]
