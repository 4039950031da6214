"""The models that `train` offers, and the settings that it tunes for each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import separatrix
from separatrix._errors import ParameterError
from separatrix._estimators.svc_kernel import resolve_gamma
from separatrix._tables.encoders import Scaling
from separatrix._types import Matrix

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Axis:
    """The values that one setting may take, in order, and where the search begins."""

    values: tuple[Any, ...]
    start: int


def powers(middle: float, ratio: float, lowest: int, highest: int) -> Axis:
    """Return middle × ratio^k for k from `lowest` to `highest`, to three digits."""
    values = (float(f"{middle * ratio**k:.3g}") for k in range(lowest, highest + 1))
    return Axis(tuple(values), -lowest)


@dataclass(frozen=True)
class Family:
    class_name: str
    # Takes the features, and the settings that the user has fixed.
    axes: Callable[[Matrix, Params], dict[str, Axis]]
    scaling: Scaling = "standard"
    # Takes the number of rows. Bounds the work of a trial, repeatably, as a clock would not.
    trial_limits: Callable[[int], Params] = lambda rows: {}

    def build(self, params: Params, optional: Params) -> Any:
        """Return an estimator with `params`, and with those of `optional` that it has."""
        estimator = getattr(separatrix, self.class_name)()
        known = estimator.get_params()
        for name in params:
            if name not in known:
                raise ParameterError(
                    f"{self.class_name} has no setting {name!r}. It has {', '.join(known)}."
                )
        return estimator.set_params(
            **{**{k: v for k, v in optional.items() if k in known}, **params}
        )


def _svm_axes(X: Matrix, fixed: Params) -> dict[str, Axis]:
    kernel = fixed.get("kernel", "rbf")
    if kernel == "precomputed":
        raise ParameterError("A table holds features, so kernel=precomputed cannot be used.")
    if kernel == "linear":
        return {"C": powers(0.25, 4, -5, 4)}
    scale = resolve_gamma("scale", X, np.ones(X.shape[0]))
    return {"C": powers(4, 4, -4, 6), "gamma": powers(scale, 4 if kernel == "poly" else 2.5, -7, 6)}


FAMILIES = {
    "svm": Family("SVC", _svm_axes, trial_limits=lambda rows: {"max_iter": 200 * rows + 10_000}),
}


def family_named(name: str) -> Family:
    if name not in FAMILIES:
        raise ParameterError(f"--model must be one of {', '.join(FAMILIES)}, not {name!r}.")
    return FAMILIES[name]
