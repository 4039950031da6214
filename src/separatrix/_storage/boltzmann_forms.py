"""The Boltzmann machines in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix._storage.forms import CLASSES, Estimator, Field, Form, require

_LAYERS = {
    "components": Field("components_", "h d"),
    "intercept_hidden": Field("intercept_hidden_", "h"),
    "intercept_visible": Field("intercept_visible_", "d"),
    "history": Field("_history", "* t", finite=False),
}
_CLASSIFIER = {
    **_LAYERS,
    "classes": CLASSES,
    "label_components": Field("label_components_", "h k"),
    "intercept_label": Field("intercept_label_", "k"),
    "iterations": Field("n_iter_"),
}


def _check_layers(model: Any, sizes: Mapping[str, int]) -> None:
    require(sizes["h"] >= 1 and sizes["t"] == 2, "the shape of components or history")
    for name, value in vars(model).items():
        if name.endswith("_") or name == "_history":
            require(not hasattr(value, "toarray"), name)
    require(model.components_.dtype in (np.float32, np.float64), "the type of components")


def _check_rbm(model: Any, sizes: Mapping[str, int]) -> None:
    _check_layers(model, sizes)
    require(sizes["c"] >= 1 and np.isin(model.h_samples_, (0, 1)).all(), "chains")
    require(isinstance(model.random_state_, np.random.RandomState), "generator")


def _check_classifier(model: Any, sizes: Mapping[str, int]) -> None:
    _check_layers(model, sizes)
    require(sizes["k"] >= 2, "classes")
    require(isinstance(model.n_iter_, int) and model.n_iter_ >= 0, "iterations")
    require(model.objective in ("hybrid", "discriminative", "generative"), "objective")


def _check_unrestricted(model: Any, sizes: Mapping[str, int]) -> None:
    _check_classifier(model, sizes)
    d = sizes["d"]
    require(sizes["v"] == d + sizes["k"], "the shape of visible_couplings")
    require(not model.visible_couplings_[d:, d:].any(), "a coupling between labels")
    for J in (model.visible_couplings_, model.hidden_couplings_):
        require(np.array_equal(J, J.T) and not J.diagonal().any(), "a matrix of couplings")


FORMS: dict[str, Form] = {
    "BernoulliRBM": Estimator(
        "separatrix._estimators.rbm:BernoulliRBM",
        {**_LAYERS, "chains": Field("h_samples_", "c h"), "generator": Field("random_state_")},
        _check_rbm,
    ),
    "RBMClassifier": Estimator(
        "separatrix._estimators.rbm_classifier:RBMClassifier", _CLASSIFIER, _check_classifier
    ),
    "BoltzmannClassifier": Estimator(
        "separatrix._estimators.boltzmann:BoltzmannClassifier",
        {
            **_CLASSIFIER,
            "visible_couplings": Field("visible_couplings_", "v v"),
            "hidden_couplings": Field("hidden_couplings_", "h h"),
        },
        _check_unrestricted,
    ),
}
