"""The ONNX graph of `OneClassSVM`."""

import numpy as np

from separatrix._formats.onnx.tensors import Port, Tensor, float_output, where
from separatrix._models.kernel.graph import decision_function
from separatrix._models.kernel.model import SVMModel


def one_class_graph(model: SVMModel, X: Tensor) -> list[Port]:
    scores = decision_function(model, X)
    label = where(scores.take(0) >= 0.0, 1, -1)
    return [Port("label", label, np.int64), float_output("scores", scores, 1)]
