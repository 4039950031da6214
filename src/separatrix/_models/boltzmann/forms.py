"""The Boltzmann machines in a model file."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from separatrix._formats.model_file.forms import (
    CLASSES,
    FLOATS,
    HISTORY,
    ITERATIONS,
    Estimator,
    Field,
    Form,
    Value,
)
from separatrix._formats.model_file.patterns import require

# No fit comes near this weight, and no sum of smaller ones can overflow an energy.
_weights = partial(Field, largest=1e280)
_LAYERS = {
    "components": _weights("components_", "h d", FLOATS),
    "intercept_hidden": _weights("intercept_hidden_", "h", FLOATS),
    "intercept_visible": _weights("intercept_visible_", "d", FLOATS),
    "history": HISTORY,
}
_CLASSIFIER: dict[str, Field | Value] = {
    **_LAYERS,
    "classes": CLASSES,
    "label_components": _weights("label_components_", "h k"),
    "intercept_label": _weights("intercept_label_", "k"),
    "iterations": ITERATIONS,
}


def _check_layers(model: Any, sizes: Mapping[str, int]) -> None:
    require(sizes["h"] >= 1, "the shape of components")


def _check_rbm(model: Any, sizes: Mapping[str, int]) -> None:
    _check_layers(model, sizes)
    require(sizes["c"] >= 1 and np.isin(model.h_samples_, (0, 1)).all(), "chains")


def _check_unrestricted(model: Any, sizes: Mapping[str, int]) -> None:
    _check_layers(model, sizes)
    d = sizes["d"]
    require(sizes["v"] == d + sizes["k"], "the shape of visible_couplings")
    require(not model.visible_couplings_[d:, d:].any(), "a coupling between labels")
    for J in (model.visible_couplings_, model.hidden_couplings_):
        require(np.array_equal(J, J.T) and not J.diagonal().any(), "a matrix of couplings")


FORMS: dict[str, Form] = {
    "BernoulliRBM": Estimator(
        "separatrix._models.boltzmann.rbm:BernoulliRBM",
        {
            **_LAYERS,
            "chains": Field("h_samples_", "c h", FLOATS),
            "generator": Value("random_state_", np.random.RandomState),
        },
        _check_rbm,
        "RULES",
    ),
    "RBMClassifier": Estimator(
        "separatrix._models.boltzmann.rbm_classifier:RBMClassifier",
        _CLASSIFIER,
        _check_layers,
        "RBMClassifier._rules",
    ),
    "BoltzmannClassifier": Estimator(
        "separatrix._models.boltzmann.boltzmann_classifier:BoltzmannClassifier",
        {
            **_CLASSIFIER,
            "visible_couplings": _weights("visible_couplings_", "v v"),
            "hidden_couplings": _weights("hidden_couplings_", "h h"),
        },
        _check_unrestricted,
        "BoltzmannClassifier._rules",
    ),
}
