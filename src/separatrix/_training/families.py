"""The models that `train` offers, and the settings that it tunes for each."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

import separatrix
from separatrix._core.errors import DataError, ParameterError
from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Matrix
from separatrix._models.kernel.svc.kernel_arguments import resolve_gamma
from separatrix._runtime.cluster.blocks import Blocks

Params = Mapping[str, Any]

# Past this, a covariance matrix for each class is too dear, and too poorly known.
_MOST_COVARIANCE_COLUMNS = 300


@dataclass(frozen=True)
class Axis:
    """The values that one setting may take, in order, and where the search begins."""

    values: tuple[Any, ...]
    start: int = 0


def powers(middle: float, ratio: float, lowest: int, highest: int) -> Axis:
    """Return middle × ratio^k for k from `lowest` to `highest`, to three digits."""
    values = (float(f"{middle * ratio**k:.3g}") for k in range(lowest, highest + 1))
    return Axis(tuple(values), -lowest)


def gamma_axis(X: Matrix, kernel: str = "rbf") -> Axis:
    if kernel != "laplacian":
        return powers(resolve_gamma("scale", X, np.ones(X.shape[0])), 2.5, -7, 6)
    # The reciprocal of a typical distance, as "scale" is of a squared one.
    rows = np.random.default_rng(0).permutation(X.shape[0])[:500]
    distance = abs(X[rows] - X[np.roll(rows, 1)]).sum() / len(rows)
    return powers(2 / distance if distance > 0 else 1.0, 2, -7, 5)


@dataclass(frozen=True)
class Family:
    """The functions take the settings that the user has fixed, after the features if any."""

    class_name: str
    axes: Callable[[Matrix, Params], dict[str, Axis]]
    # Settings that suit the features, used even without tuning.
    defaults: Callable[[Matrix, Params], Params] = lambda X, fixed: {}
    preprocessing: Callable[[Params], Preprocessing] = lambda fixed: Preprocessing()
    # Takes the number of rows. Cuts the work of a trial, repeatably, as a clock would not.
    trial_limits: Callable[[int], Params] = lambda rows: {}
    linear: bool = False  # whether it takes a basis
    convex: bool = True
    slow: bool = False  # whether even a small fit takes too long for nested cross-validation
    warm: bool = False  # whether a trial may start from the last one's weights
    growth: float = 1.0  # the power of the rows with which its work grows

    @cached_property
    def settings(self) -> list[str]:
        return list(getattr(separatrix, self.class_name)().get_params())

    def build(self, params: Params, optional: Params) -> Any:
        """Return an estimator with `params`, and with those of `optional` that it has."""
        known = self.settings
        spare = {name: value for name, value in optional.items() if name in known}
        return getattr(separatrix, self.class_name)(**{**spare, **params})

    def check_for_blocks(self, params: Params) -> None:
        """Refuse settings that need all the rows. A fit does so before it finds there are none."""
        with suppress(DataError):
            self.build(params, {}).fit(Blocks([]), None)


def _svm_axes(X: Matrix, fixed: Params) -> dict[str, Axis]:
    kernel = fixed.get("kernel", "rbf")
    if kernel == "precomputed":
        raise ParameterError("A table holds features, so kernel=precomputed cannot be used.")
    if kernel == "linear":
        return {"C": powers(0.25, 4, -5, 4)}
    return {"C": powers(4, 4, -4, 6), "gamma": gamma_axis(X, kernel)}


def _is_unpenalised(fixed: Params) -> bool:
    return bool(fixed.get("firth") or fixed.get("C") == math.inf or fixed.get("penalty", 0) is None)


def _generative_defaults(X: Matrix, fixed: Params) -> Params:
    if "family" in fixed:
        return {}
    if sparse.issparse(X):
        return {"family": "multinomial"} if X.min() >= 0 else {"diagonal": True}
    return {"diagonal": True} if X.shape[1] > 10 * _MOST_COVARIANCE_COLUMNS else {}


def _generative_axes(X: Matrix, fixed: Params) -> dict[str, Axis]:
    if fixed.get("family", "gaussian") != "gaussian":
        return {"alpha": powers(1, 5, -4, 2)}
    shapes = ("shared", "per-class")[: 1 + (X.shape[1] <= _MOST_COVARIANCE_COLUMNS)]
    return {"covariance": Axis(shapes), "shrinkage": Axis((0.001, 0.01, 0.05, 0.2, 0.5, 0.9), 2)}


def _network_defaults(X: Matrix, fixed: Params) -> Params:
    """A thousand steps or more, however few the rows, and few enough epochs to enter a race."""
    if fixed.get("solver", "adam") != "adam":
        return {}
    batch = min(max(X.shape[0] // 25, 2), 128)
    return {"batch_size": batch, "learning_rate_init": 0.003, "max_iter": 40}


def _network_axes(X: Matrix, fixed: Params) -> dict[str, Axis]:
    layers = Axis(((32,), (100,), (128, 128), (256, 256)), 1)
    if fixed.get("solver") in ("lbfgs", "newton"):  # These take no dropout.
        return {"hidden_layer_sizes": layers, "alpha": powers(0.01, 10, -3, 2)}
    return {"hidden_layer_sizes": layers, "dropout": Axis((0.0, 0.2, 0.5), 1)}


def _boltzmann_axes(X: Matrix, fixed: Params) -> dict[str, Axis]:
    is_exact = fixed.get("method") == "exact"  # It has no learning rate.
    return {} if is_exact else {"learning_rate": Axis((0.01, 0.03, 0.1), 1)}


# Those whose estimators take rows in blocks.
BLOCKWISE = ("logistic", "linear-svm", "least-squares", "generative")

FAMILIES = {
    "svm": Family(
        "SVC",
        _svm_axes,
        trial_limits=lambda rows: {"tol": 0.01, "max_iter": 50 * rows + 10_000},
        growth=2.0,
    ),
    "linear-svm": Family("LinearSVC", lambda X, fixed: {"C": powers(0.1, 6, -5, 5)}, linear=True),
    "logistic": Family(
        "LogisticRegression",
        lambda X, fixed: {} if _is_unpenalised(fixed) else {"C": powers(1, 5, -6, 6)},
        # Without a penalty, a full set of indicators is collinear with the intercept.
        preprocessing=lambda fixed: Preprocessing(drop_first=_is_unpenalised(fixed)),
        linear=True,
        warm=True,
    ),
    "least-squares": Family(
        "LeastSquaresClassifier", lambda X, fixed: {"alpha": powers(1, 10, -4, 5)}, linear=True
    ),
    "generative": Family(
        "GenerativeClassifier",
        _generative_axes,
        _generative_defaults,
        # Counts and durations mean nothing once they are centred.
        lambda fixed: Preprocessing(
            "standard" if fixed.get("family", "gaussian") == "gaussian" else "raw"
        ),
        linear=True,
    ),
    "perceptron": Family(
        "Perceptron",
        lambda X, fixed: {"solver": Axis(("incremental", "lp"))},
        linear=True,
    ),
    "mlp": Family("MLPClassifier", _network_axes, _network_defaults, convex=False),
    "rbm": Family(
        "RBMClassifier",
        lambda X, fixed: {"n_components": Axis((16, 64, 256), 1)},
        preprocessing=lambda fixed: Preprocessing("unit"),
        convex=False,
        slow=True,
    ),
    "boltzmann": Family(
        "BoltzmannClassifier",
        _boltzmann_axes,
        preprocessing=lambda fixed: Preprocessing("unit"),
        convex=False,
        slow=True,
    ),
}
