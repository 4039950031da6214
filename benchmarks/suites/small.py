"""Fits on the 150 rows of the iris data, against scikit-learn's with the same arguments."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from benchmarks.report import Report
from benchmarks.rounds import OURS, Measurement, Outcome, run_interleaved
from benchmarks.timing import timed


class Pair(NamedTuple):
    ours: str
    theirs: str  # within sklearn
    options: Mapping[str, Any] = {}
    two_classes: bool = False


_SEEDED = {"random_state": 0}
# Where training is by epochs, both libraries run the same number.
_NETWORK = {"max_iter": 20, "n_iter_no_change": np.inf, **_SEEDED}
_CONVEX = {
    "svc": Pair("SVC", "svm.SVC"),
    "logistic-regression": Pair("LogisticRegression", "linear_model.LogisticRegression"),
    "linear-svc": Pair("LinearSVC", "svm.LinearSVC"),
}
WORKLOADS = {
    **_CONVEX,
    **{f"{name}-bin": pair._replace(two_classes=True) for name, pair in _CONVEX.items()},
    "least-squares": Pair("LeastSquaresClassifier", "linear_model.RidgeClassifier", {"alpha": 1.0}),
    "generative": Pair("GenerativeClassifier", "discriminant_analysis.LinearDiscriminantAnalysis"),
    "perceptron": Pair(
        "Perceptron", "linear_model.Perceptron", {"max_iter": 20, "tol": None, **_SEEDED}, True
    ),
    "mlp-classifier": Pair("MLPClassifier", "neural_network.MLPClassifier", _NETWORK),
    "mlp-regressor": Pair("MLPRegressor", "neural_network.MLPRegressor", _NETWORK),
    "rbm": Pair("BernoulliRBM", "neural_network.BernoulliRBM", _SEEDED),
}
PEERS = ["scikit-learn"]

_ENOUGH_SECONDS = 0.1


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    """Starting a process takes far longer than these fits, so one process makes them all."""
    pairs = {name: WORKLOADS[name] for name in workloads}
    libraries = {
        OURS: {"defaults": partial(_separatrix, pairs)},
        "scikit-learn": {"threads=1": partial(_scikit_learn, pairs)},
    }
    together, _ = run_interleaved("small", libraries, runs, forked=True)
    measurements = {
        name: {
            lib: Measurement({"fit": each.timings[name]}, None) for lib, each in together.items()
        }
        for name in workloads
    }
    report = Report()
    report.add_ratios("fit", measurements)
    report.data["workloads"] = {
        name: {lib: {"fit": asdict(each.timings[name])} for lib, each in together.items()}
        for name in workloads
    }
    yield report


def _separatrix(pairs: Mapping[str, Pair]) -> Outcome:
    import separatrix

    return Outcome({name: _time(getattr(separatrix, p.ours), p) for name, p in pairs.items()})


def _scikit_learn(pairs: Mapping[str, Pair]) -> Outcome:
    from threadpoolctl import threadpool_limits

    seconds = {}
    for name, pair in pairs.items():
        module, kind = pair.theirs.split(".")
        kind = getattr(import_module(f"sklearn.{module}"), kind)
        with threadpool_limits(1):  # On so few rows, more only cost it time.
            seconds[name] = _time(kind, pair)
    return Outcome(seconds)


def _time(kind: Any, pair: Pair) -> float:
    from sklearn.datasets import load_iris
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.preprocessing import minmax_scale, scale

    X, y = load_iris(return_X_y=True)
    X = minmax_scale(X, (0, 1)).clip(0, 1) if pair.ours == "BernoulliRBM" else scale(X)
    y = y // 2 if pair.two_classes else y  # Virginica, which no plane quite separates, or not.
    with warnings.catch_warnings():
        if "max_iter" in pair.options:
            warnings.simplefilter("ignore", ConvergenceWarning)
        kind(**pair.options).fit(X, y)
        return timed(lambda: kind(**pair.options).fit(X, y), _ENOUGH_SECONDS)[1]
