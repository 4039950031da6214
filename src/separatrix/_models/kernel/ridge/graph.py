"""The ONNX graph of `KernelRidge`."""

from dataclasses import astuple

from separatrix._formats.onnx.algebra import product
from separatrix._formats.onnx.tensors import Port, Tensor, float_output
from separatrix._models.kernel.graph import kernel_matrix
from separatrix._models.kernel.ridge.model import KernelRidgeModel


def kernel_ridge_graph(model: KernelRidgeModel, X: Tensor) -> Port:
    weights = model.coefficients.T
    if model.kernel.name == "linear":
        weights = weights @ model.rows
    elif model.kernel.name != "precomputed":
        X = kernel_matrix(X, model.rows, *astuple(model.kernel))
    return float_output("prediction", product(X, weights), len(weights))
