"""The ONNX graph of `SVR`."""

from separatrix._formats.onnx.tensors import Port, Tensor, float_output
from separatrix._models.kernel.graph import decision_function
from separatrix._models.kernel.model import SVMModel


def svr_graph(model: SVMModel, X: Tensor) -> Port:
    return float_output("prediction", decision_function(model, X), 1)
