"""The steps of a pipeline before its last."""

from collections.abc import Callable
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

from separatrix._core.errors import ModelFileError
from separatrix._formats.onnx.algebra import product, ramps
from separatrix._formats.onnx.tensors import Tensor, filled, joined, op, where
from separatrix._models.boltzmann.rbm import BernoulliRBM
from separatrix._models.kernel.graph import kernel_matrix
from separatrix._models.neural.graph import hidden_fields
from separatrix._models.pipeline.bases import Splines


def _standardised(scaler: Any, X: Tensor) -> Tensor:
    X = X - scaler.mean_ if scaler.with_mean else X
    return X / scaler.scale_ if scaler.with_std else X


def _rescaled(scaler: Any, X: Tensor) -> Tensor:
    x, (low, high) = X * scaler.scale_ + scaler.min_, map(float, scaler.feature_range)
    # Unlike Clip, this is sure to leave a missing cell missing.
    return where(x < low, low, where(x > high, high, x)) if scaler.clip else x


def _monomials(basis: Any, X: Tensor) -> Tensor:
    least, most = np.ravel(basis.degree).tolist() if np.ndim(basis.degree) else (1, basis.degree)
    choose = combinations if basis.interaction_only else combinations_with_replacement
    parts = [filled(X, 1, 1.0)] if basis.include_bias else []
    for degree in range(max(least, 1), most + 1):
        if terms := list(choose(range(basis.n_features_in_), degree)):
            parts.append(X.take(terms).wide(degree * len(terms)).reduce("Prod"))
    return joined(parts)


def _radial(basis: Any, X: Tensor) -> Tensor:
    if basis.kernel != "rbf":
        raise ModelFileError(
            f"Nystroem with kernel={basis.kernel!r} cannot be exported. Use kernel='rbf'."
        )
    gamma = (basis.kernel_params or {}).get("gamma") if basis.gamma is None else basis.gamma
    gamma = 1 / basis.n_features_in_ if gamma is None else gamma
    return product(kernel_matrix(X, basis.components_, "rbf", gamma), basis.normalization_)


def splines(basis: Any, X: Tensor, from_zero: bool = False) -> Tensor:
    """`from_zero` takes off each ramp's value at 0, as `Splines` does for a sparse matrix."""
    plain = np.setdiff1d(np.arange(basis.n_features_in_), basis.columns_)
    low, high = basis.knots_.T
    climbs = ramps(X.take(basis.columns_), low, high)
    if from_zero:
        climbs -= (np.clip(0, low, high) - low) / (high - low)
    return joined([X.take(plain), climbs])


TRANSFORMERS: dict[type, Callable[[Any, Tensor], Tensor]] = {
    StandardScaler: _standardised,
    MinMaxScaler: _rescaled,
    PolynomialFeatures: _monomials,
    Nystroem: _radial,
    Splines: splines,
    BernoulliRBM: lambda rbm, X: op("Sigmoid", hidden_fields(rbm, X)),
}
