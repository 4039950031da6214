"""Pipelines, and the transformers that may stand in one, in a model file.

scikit-learn's classes are stored by their documented attributes and a few arguments, so that a
file outlives the version of scikit-learn that wrote it.
"""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from separatrix._formats.model_file.forms import (
    EITHER,
    FLOATS,
    INTEGERS,
    Estimator,
    Field,
    Form,
    Record,
    Value,
    check_array,
)
from separatrix._formats.model_file.patterns import Invalid, matches, require
from separatrix._models import parameters as rules

# The number of columns that each transformer gives.
_WIDTHS: dict[str, Callable[[Any], int]] = {
    "StandardScaler": lambda step: step.n_features_in_,
    "PolynomialFeatures": lambda step: step.n_output_features_,
    "Nystroem": lambda step: step.components_.shape[0],
    "Splines": lambda step: step.n_features_in_ + len(step.columns_) - len(set(step.columns_)),
    "BernoulliRBM": lambda step: len(step.components_),
}
# Nystroem keeps its centres in the type that X had.
_NUMBERS = [np.dtype(code).name for code in "?bBhHiIqQfd"]
_KERNELS = "additive_chi2 chi2 cosine laplacian linear poly polynomial rbf sigmoid"
_KERNEL_NUMBERS = {
    "gamma": rules.NONE | rules.NOT_NEGATIVE,
    "coef0": rules.NONE | rules.FINITE,
    "degree": rules.NONE | rules.number("a number from 1", lambda v: 1 <= v < np.inf),
}


def last_step(model: Any) -> Any:
    return model.steps[-1][1] if matches(model, "Pipeline") else model


def _are_steps(steps: Any) -> bool:
    pairs = isinstance(steps, list | tuple) and matches(list(steps), [(tuple, list)])
    return pairs and len(steps) > 0 and all(len(s) == 2 and isinstance(s[0], str) for s in steps)


def _check_pipeline(pipeline: Any) -> None:
    names, steps = zip(*pipeline.steps, strict=True)
    require(len(set(names)) == len(names), "the name of a step")
    if not (matches(list(steps[:-1]), [tuple(_WIDTHS)]) and hasattr(steps[-1], "certificate_")):
        raise Invalid(
            f"a pipeline must be a Separatrix estimator after any of {', '.join(_WIDTHS)}"
        )
    for step, after in pairwise(steps):
        require(_WIDTHS[type(step).__name__](step) == after.n_features_in_, "the width of a step")


def _finish_scaler(scaler: Any, sizes: Mapping[str, int]) -> None:
    require(scaler.mean_ is not None or not scaler.with_mean, "mean")
    require(
        not scaler.with_std if scaler.scale_ is None else not (scaler.scale_ <= 0).any(), "scale"
    )
    if isinstance(scaler.n_samples_seen_, np.ndarray):
        spec = Field("", "d", FLOATS + INTEGERS)
        check_array(scaler.n_samples_seen_, "rows", spec, dict(sizes))
    else:
        require(0 <= scaler.n_samples_seen_ < np.inf, "rows")
        scaler.n_samples_seen_ = np.float64(scaler.n_samples_seen_)  # `partial_fit` wants a shape.


def _is_degree(value: Any) -> bool:
    ends = list(value) if isinstance(value, tuple | list) else [0, value]
    return matches(ends, [int]) and len(ends) == 2 and 0 <= ends[0] <= ends[1] < 2**16


def _refit_polynomial(transformer: Any, sizes: Mapping[str, int]) -> None:
    # Past this there are over 2**64 products, and even counting them takes long.
    require(min(sizes["d"], np.max(transformer.degree)) <= 64, "degree")
    names = vars(transformer).pop("feature_names_in_", None)
    transformer.fit(sparse.csr_array((1, sizes["d"])))  # It learns nothing but the width.
    if names is not None:
        transformer.feature_names_in_ = names


def _are_kernel_numbers(value: Any) -> bool:
    return isinstance(value, dict) and all(
        name in _KERNEL_NUMBERS and _KERNEL_NUMBERS[name].allows(v) and v is not None
        for name, v in value.items()
    )


def _finish_nystroem(transformer: Any, sizes: Mapping[str, int]) -> None:
    # Only `get_feature_names_out` reads this, and the public way to set it costs an SVD.
    transformer._n_features_out = sizes["m"]


def _check_splines(splines: Any, sizes: Mapping[str, int]) -> None:
    require(((splines.columns_ >= 0) & (splines.columns_ < sizes["d"])).all(), "a spline's column")
    require((np.diff(splines.knots_) > 0).all(), "a spline's knots")


FORMS: dict[str, Form] = {
    "Pipeline": Record("sklearn.pipeline:Pipeline", {"steps": _are_steps}, _check_pipeline),
    "StandardScaler": Estimator(
        "sklearn.preprocessing:StandardScaler",
        {
            "mean": Field("mean_", "d", FLOATS, optional=True),
            "variance": Field("var_", "d", FLOATS, optional=True),
            "scale": Field("scale_", "d", FLOATS, optional=True),
            "rows": Value("n_samples_seen_", (int, float, np.ndarray)),
        },
        _finish_scaler,
        {"with_mean": rules.FLAG, "with_std": rules.FLAG},
    ),
    "PolynomialFeatures": Estimator(
        "sklearn.preprocessing:PolynomialFeatures",
        {},
        _refit_polynomial,
        {
            "degree": rules.Rule("a whole number, or the least and the greatest", _is_degree),
            "interaction_only": rules.FLAG,
            "include_bias": rules.FLAG,
        },
    ),
    "Nystroem": Estimator(
        "sklearn.kernel_approximation:Nystroem",
        {
            "centres": Field("components_", "m d", _NUMBERS, layouts=EITHER),
            "centre_rows": Field("component_indices_", "m", INTEGERS),
            "normalisation": Field("normalization_", "m m", FLOATS),
        },
        _finish_nystroem,
        {
            "kernel": rules.one_of(*_KERNELS.split()),
            **_KERNEL_NUMBERS,
            "kernel_params": rules.NONE | rules.Rule("gamma, coef0 or degree", _are_kernel_numbers),
            "n_components": rules.whole(1),
            "random_state": rules.Rule(
                "a seed", lambda v: matches(v, (None, int, np.random.RandomState))
            ),
        },
    ),
    "Splines": Estimator(
        "separatrix._models.pipeline.bases:Splines",
        {"columns": Field("columns_", "m", INTEGERS), "knots": Field("knots_", "m 2")},
        _check_splines,
        {"n_knots": rules.whole(2)},
    ),
}
