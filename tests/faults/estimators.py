"""Every estimator, once for each of its solvers. Each `ModelSpec` lists its own."""

import numpy as np
import pytest
from sklearn.base import clone

from separatrix._models.registry import specs
from tests.helpers import blobs

ESTIMATORS = {
    name: spec.estimator(**params)
    for spec in specs().values()
    for name, params in spec.variants.items()
}
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)
# The networks' few steps do not converge, and least squares masks some of these classes.
quietly = pytest.mark.filterwarnings(
    "ignore:MLP:sklearn.exceptions.ConvergenceWarning", "ignore:Classes .* are masked"
)


def new(name, **settings):
    """Return a seeded estimator, with those of the settings that it has."""
    model = clone(ESTIMATORS[name])
    settings = {"random_state": 0, **settings}
    return model.set_params(**{key: settings[key] for key in settings.keys() & model.get_params()})


def rows(n=60, classes=3, columns=4, **options):
    """Return data that every estimator takes: sixteenths from 0 to 1, and labels from 1."""
    X, y = blobs(n, classes, columns, **options)
    return np.round(16 * (X - X.min()) / np.ptp(X)) / 16, y + 1


def answers(model, X):
    """Return the model's finest output."""
    methods = ("transform", "decision_function", "predict")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(X)


def usual_answers(name):
    X, y = rows()
    return answers(new(name).fit(X, y), X)
