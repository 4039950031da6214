"""Every estimator, once for each of its solvers. A new one joins `ESTIMATORS`."""

import numpy as np
import pytest
from sklearn.base import clone

import separatrix as sx
from tests.helpers import blobs

_SMOOTH = {"hidden_layer_sizes": 3, "activation": "tanh", "alpha": 1.0}
_BRISK = {"hidden_layer_sizes": 20, "learning_rate_init": 0.02, "max_iter": 60}

ESTIMATORS = {
    "svc": sx.SVC(),
    "svc-linear": sx.SVC(kernel="linear"),
    "svc-poly": sx.SVC(kernel="poly"),
    "svc-laplacian": sx.SVC(kernel="laplacian"),
    "linear-svc": sx.LinearSVC(),
    "linear-svc-l1": sx.LinearSVC(penalty="l1"),
    "linear-svc-hinge": sx.LinearSVC(loss="hinge"),
    "logistic": sx.LogisticRegression(),
    "logistic-l1": sx.LogisticRegression(l1_ratio=1),
    "least-squares": sx.LeastSquaresClassifier(),
    "least-squares-ridge": sx.LeastSquaresClassifier(alpha=1.0),
    "generative": sx.GenerativeClassifier(),
    "generative-per-class": sx.GenerativeClassifier(covariance="per-class", shrinkage="auto"),
    "generative-diagonal": sx.GenerativeClassifier(diagonal=True),
    "generative-categorical": sx.GenerativeClassifier(family="categorical"),
    "perceptron": sx.Perceptron(max_iter=30),
    "perceptron-lp": sx.Perceptron(solver="lp"),
    "minimum-norm": sx.MinimumNormRegressor(),
    "minimum-norm-steps": sx.MinimumNormRegressor(solver="incremental", fit_intercept=True),
    "dropout": sx.DropoutRegressor(),
    "dropout-steps": sx.DropoutRegressor(solver="incremental", tol=1e-3),
    "mlp": sx.MLPClassifier(**_BRISK),
    "mlp-newton": sx.MLPClassifier(solver="newton", max_iter=20, **_SMOOTH),
    "mlp-regressor": sx.MLPRegressor(**_BRISK),
    "mlp-regressor-lbfgs": sx.MLPRegressor(solver="lbfgs", max_iter=30, **_SMOOTH),
    "rbm": sx.BernoulliRBM(4, n_iter=2),
    "rbm-exact": sx.BernoulliRBM(2, n_iter=5, method="exact"),
    "rbm-classifier": sx.RBMClassifier(16, n_iter=20, learning_rate=0.2),
    "rbm-classifier-exact": sx.RBMClassifier(3, n_iter=20, method="exact"),
    "boltzmann": sx.BoltzmannClassifier(2, n_iter=20, learning_rate=0.2),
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
    """Return data that every estimator takes: sixteenths from 0 to 1, and whole labels."""
    X, y = blobs(n, classes, columns, **options)
    return np.round(16 * (X - X.min()) / np.ptp(X)) / 16, y


def answers(model, X):
    """Return the model's finest output."""
    methods = ("transform", "decision_function", "predict")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(X)


def usual_answers(name):
    X, y = rows()
    return answers(new(name).fit(X, y), X)
