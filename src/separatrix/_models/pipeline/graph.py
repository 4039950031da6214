"""The ONNX graphs of a pipeline's transformers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

from separatrix._core.errors import ModelFileError
from separatrix._formats.onnx.algebra import product, ramps
from separatrix._formats.onnx.tensors import Tensor, concat, filled, where
from separatrix._models.kernel.graph import kernel_matrix
from separatrix._models.pipeline.bases import Splines
from separatrix._models.pipeline.transformers import FittedNystroem, FittedPolynomial


def _standardised(scaler: Any, X: Tensor) -> Tensor:
    X = X - scaler.mean_ if scaler.with_mean else X
    return X / scaler.scale_ if scaler.with_std else X


def _min_max_scaled(scaler: Any, X: Tensor) -> Tensor:
    x, (low, high) = X * scaler.scale_ + scaler.min_, map(float, scaler.feature_range)
    # Unlike Clip, this is sure to leave a NaN as it is.
    return where(x < low, low, where(x > high, high, x)) if scaler.clip else x


def _monomials(basis: FittedPolynomial, X: Tensor) -> Tensor:
    bias = [filled(X, 1, 1.0)] if basis.param("include_bias") else []
    return concat(
        bias + [X.take(m).with_row_width(m.size).reduce("Prod") for m in basis.monomials()]
    )


def _nystroem(basis: FittedNystroem, X: Tensor) -> Tensor:
    if (kernel := basis.param("kernel")) != "rbf":
        raise ModelFileError(
            f"Nystroem with kernel={kernel!r} cannot be exported. Use kernel='rbf'."
        )
    return product(kernel_matrix(X, basis.centres, "rbf", basis.gamma), basis.normalisation)


def splines(basis: Any, X: Tensor, from_zero: bool = False) -> Tensor:
    """`from_zero` subtracts each ramp's value at 0, as `Splines` does for a sparse matrix."""
    unchanged = np.setdiff1d(np.arange(basis.n_features_in_), basis.columns_)
    low, high = basis.knots_.T
    values = ramps(X.take(basis.columns_), low, high)
    if from_zero:
        values -= (np.clip(0, low, high) - low) / (high - low)
    return concat([X.take(unchanged), values])


# These take scikit-learn's objects, since a graph may hold a step that a model file cannot.
TRANSFORMERS: dict[type, Callable[[Any, Tensor], Tensor]] = {
    StandardScaler: _standardised,
    MinMaxScaler: _min_max_scaled,
    PolynomialFeatures: lambda step, X: _monomials(FittedPolynomial.from_estimator(step), X),
    Nystroem: lambda step, X: _nystroem(FittedNystroem.from_estimator(step), X),
    Splines: splines,
}
