"""Boltzmann machines: the RBM's speed, and the test accuracy of the two classifiers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Array, Dataset, load
from benchmarks.machine import thread_counts
from benchmarks.process import in_fresh_process
from benchmarks.quality.rbm import pseudo_likelihood
from benchmarks.report import Report, by_workload, figure, table
from benchmarks.rounds import OURS, Measurement, Outcome, Variants, run_interleaved
from benchmarks.timing import timed


class Trial(NamedTuple):
    """Settings are chosen from `grid` on held-out training rows. An empty one is the defaults."""

    model: str
    data: str
    grid: Mapping[str, Sequence[Any]]
    folds: int = 4  # how many of the 4 cross-validation folds are used


_TRIALS = {
    "rbm-fashion": Trial(
        "RBMClassifier",
        "fashion",
        {"n_components": [256], "n_iter": [5], "learning_rate": [0.003, 0.01]},
        folds=1,
    ),
    "rbm-dna": Trial(
        "RBMClassifier",
        "dna",
        {"n_components": [64, 256], "learning_rate": [0.003, 0.01, 0.03]},
    ),
    "boltzmann-dna": Trial(
        "BoltzmannClassifier",
        "dna",
        {"objective": ["hybrid", "generative"], "learning_rate": [0.01, 0.03]},
    ),
    "rbm-dna-defaults": Trial("RBMClassifier", "dna", {}),
    "boltzmann-dna-defaults": Trial("BoltzmannClassifier", "dna", {}),
}
_SPEED = "rbm-speed"
WORKLOADS = [_SPEED, *_TRIALS]
PEERS = ["scikit-learn"]

RBM = {"n_components": 256, "batch_size": 64, "n_iter": 4, "random_state": 0}
_WARM_UP_ROWS = 300


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    def prepare(name: str) -> Dataset:
        return load(_TRIALS[name].data if name in _TRIALS else "fashion")

    def measure(name: str, data: Dataset) -> Any:
        if name in _TRIALS:
            return in_fresh_process(partial(_accuracy, _TRIALS[name], data))[0]
        measurements, _ = run_interleaved(f"boltzmann/{name}", libraries(data), runs)
        test = data.X_test > 0.5
        return measurements, {
            lib: pseudo_likelihood(*s.model, test) for lib, s in measurements.items()
        }

    return by_workload(workloads, prepare, measure, _present, _first_use)


def libraries(data: Dataset) -> dict[str, Variants]:
    X = data.X > 0.5
    return {
        OURS: {"defaults": partial(_separatrix, X)},
        # In float64 it does the same work on twice the bytes.
        "scikit-learn": {
            f"float32, threads={threads}": partial(_scikit_learn, X, threads)
            for threads in thread_counts()
        },
    }


def _present(report: Report, results: dict[str, Any]) -> None:
    if _SPEED in results:
        _add_speed(report, *results.pop(_SPEED))
    if results:
        _add_accuracy(report, results)


def _add_speed(
    report: Report, measurements: dict[str, Measurement], qualities: dict[str, float]
) -> None:
    report.add_ratios("fit", {_SPEED: measurements})
    rows, report.data[_SPEED] = [], {}
    for library, measurement in measurements.items():
        fit, quality = measurement.timings["fit"], qualities[library]
        report.data[_SPEED][library] = {"fit": asdict(fit), "test_pseudo_likelihood": quality}
        each = figure(fit.seconds / RBM["n_iter"])
        rows.append([library, fit.variant, each, f"{quality:.1f}", f"{fit.peak_megabytes:.0f}"])
    report.blocks += [
        "Quality, recomputed from each model's parameters: the mean log pseudo-likelihood of the"
        " test rows. Higher is better.",
        table(["Library", "Fitted with", "Seconds an epoch", "Quality", "Peak MB"], rows),
    ]


# Each job imports its own library, so that a process holds no other.
def _separatrix(X: Array) -> Outcome:
    from separatrix import BernoulliRBM

    return _fit_rbm(BernoulliRBM, X)


def _scikit_learn(X: Array, threads: int) -> Outcome:
    from sklearn.neural_network import BernoulliRBM
    from threadpoolctl import threadpool_limits

    with threadpool_limits(threads):
        return _fit_rbm(BernoulliRBM, X)


def _fit_rbm(kind: Any, pixels: Array) -> Outcome:
    X = pixels.astype(np.float32)
    kind(**RBM).fit(X[:_WARM_UP_ROWS])
    model, seconds = timed(lambda: kind(**RBM).fit(X))
    parameters = model.components_, model.intercept_hidden_, model.intercept_visible_
    return Outcome({"fit": seconds}, parameters)


def _first_use() -> None:
    from separatrix import BernoulliRBM, BoltzmannClassifier, RBMClassifier

    X = np.random.default_rng(0).random((_WARM_UP_ROWS, 20), np.float32)
    for kind in (BernoulliRBM, RBMClassifier, BoltzmannClassifier):
        kind(n_iter=1).fit(X, X[:, 0] > 0.5)


def _accuracy(trial: Trial, data: Dataset) -> dict[str, Any]:
    from sklearn.model_selection import GridSearchCV, KFold

    import separatrix

    model, settings, validation = getattr(separatrix, trial.model)(random_state=0), {}, None
    if trial.grid:
        splits = list(KFold(4).split(data.X))[: trial.folds]
        search = GridSearchCV(model, trial.grid, cv=splits, refit=False, error_score="raise")
        search.fit(data.X, data.y)
        settings, validation = search.best_params_, float(search.best_score_)
    start = perf_counter()
    model.set_params(**settings).fit(data.X, data.y)
    return {
        "seconds": perf_counter() - start,
        "settings": settings,
        "validation_accuracy": validation,
        "test_accuracy": float(model.score(data.X_test, data.y_test)),
    }


def _add_accuracy(report: Report, records: dict[str, dict[str, Any]]) -> None:
    rows = [
        [
            name,
            ", ".join(f"{key}={value}" for key, value in record["settings"].items()) or "defaults",
            figure(record["seconds"]),
            f"{record['test_accuracy']:.4f}",
        ]
        for name, record in records.items()
    ]
    report.data["accuracy"] = records
    report.blocks += [
        "Test accuracy. Settings are chosen on held-out training rows,"
        " and the model is then fitted on all training rows.",
        table(["Workload", "Settings", "Seconds to fit", "Accuracy"], rows),
    ]
