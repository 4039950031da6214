"""Pipelines, and the transformers that may stand in one, in a model file.

scikit-learn's classes are stored by their documented attributes and a few arguments, so that a
file outlives the version of scikit-learn that wrote it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix._storage.forms import FEATURES, Estimator, Field, Form, Record, require


def _check_pipeline(pipeline: Any) -> None:
    *transformers, last = (step for _, step in pipeline.steps)
    require(all(hasattr(step, "transform") for step in transformers), "a step of the pipeline")
    require(hasattr(last, "n_features_in_"), "the last step of the pipeline")


def _refit_polynomial(transformer: Any, sizes: Mapping[str, int]) -> None:
    names = getattr(transformer, "feature_names_in_", None)
    transformer.fit(np.zeros((1, sizes["d"])))  # It learns nothing but the width.
    if names is not None:
        transformer.feature_names_in_ = names


def _check_splines(splines: Any, sizes: Mapping[str, int]) -> None:
    require(((splines.columns_ >= 0) & (splines.columns_ < sizes["d"])).all(), "a spline's column")
    require(sizes["2"] == 2 and (np.diff(splines.knots_) > 0).all(), "a spline's knots")


FORMS: dict[str, Form] = {
    "Pipeline": Record("sklearn.pipeline:Pipeline", {"steps": list}, _check_pipeline),
    "StandardScaler": Estimator(
        "sklearn.preprocessing:StandardScaler",
        {
            "mean": Field("mean_", "d", optional=True),
            "variance": Field("var_", "d", optional=True),
            "scale": Field("scale_", "d", optional=True),
            "rows": Field("n_samples_seen_"),
        },
        common=FEATURES,
        params=("with_mean", "with_std"),
    ),
    "PolynomialFeatures": Estimator(
        "sklearn.preprocessing:PolynomialFeatures",
        {},
        _refit_polynomial,
        common=FEATURES,
        params=("degree", "interaction_only", "include_bias"),
    ),
    "Nystroem": Estimator(
        "sklearn.kernel_approximation:Nystroem",
        {
            "centres": Field("components_", "m d"),
            "centre_rows": Field("component_indices_", "m", "i"),
            "normalisation": Field("normalization_", "m m"),
        },
        common=FEATURES,
        params=(
            "kernel",
            "gamma",
            "coef0",
            "degree",
            "kernel_params",
            "n_components",
            "random_state",
        ),
    ),
    "Splines": Estimator(
        "separatrix._workflow.bases:Splines",
        {"columns": Field("columns_", "m", "i"), "knots": Field("knots_", "m 2")},
        _check_splines,
        common=FEATURES,
    ),
}
