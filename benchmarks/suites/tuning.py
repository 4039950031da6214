"""Scoring 5 × 5 settings of C and gamma on 5 folds, against scikit-learn's grid search."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial

import numpy as np

from benchmarks.datasets import Array, Dataset, load, scale_gamma
from benchmarks.report import Report, by_workload, table
from benchmarks.rounds import LONG_RUN, OURS, Measurement, Outcome, run_interleaved
from benchmarks.svm_solvers import CACHE_MEGABYTES
from benchmarks.timing import timed

WORKLOADS = ["satellite", "spam"]
PEERS = ["scikit-learn"]

Folds = list[tuple[Array, Array]]
Search = Callable[[Array, Array, Sequence[float], Sequence[float], Folds], Array]

_CS = (0.1, 1.0, 10.0, 100.0, 1000.0)
_GAMMAS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)  # times "scale"
_FOLDS = 5
_WARM_UP_ROWS = 300
_MOST_POINTS = 0.2
_PEER = "GridSearchCV"


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    def measure(name: str, data: Dataset) -> dict[str, Measurement]:
        libraries = {
            OURS: {"defaults": partial(_time, _separatrix, data)},
            _PEER: {"all cores": partial(_time, _scikit_learn, data)},
        }
        return run_interleaved(f"tuning/{name}", libraries, runs, once_above=LONG_RUN)[0]

    return by_workload(workloads, load, measure, _present)


def _separatrix(
    X: Array, y: Array, Cs: Sequence[float], gammas: Sequence[float], folds: Folds
) -> Array:
    """Score the grid as `train` scores its trials: one path along C a thread."""
    from separatrix import SVC
    from separatrix._models.kernel.svc.path import scores_on_C_path
    from separatrix._runtime.threads import parallel_map, thread_count

    def path(job: tuple[float, tuple[Array, Array]]) -> list[float]:
        gamma, (trained, tested) = job
        svc, training = SVC(gamma=gamma, n_jobs=1), (X[trained], y[trained], None)
        found, classes = scores_on_C_path(svc, Cs, training, X[tested])
        return [np.mean(classes[scores.argmax(axis=1)] == y[tested]) for scores in found]

    jobs = [(gamma, fold) for gamma in gammas for fold in folds]
    scores = np.array(parallel_map(path, jobs, thread_count(None)))
    return scores.reshape(len(gammas), len(folds), len(Cs)).transpose(2, 0, 1)


def _scikit_learn(
    X: Array, y: Array, Cs: Sequence[float], gammas: Sequence[float], folds: Folds
) -> Array:
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    options = {"cv": folds, "n_jobs": -1, "refit": False, "error_score": "raise"}
    search = GridSearchCV(SVC(cache_size=CACHE_MEGABYTES), {"C": Cs, "gamma": gammas}, **options)
    results = search.fit(X, y).cv_results_
    scores = np.column_stack([results[f"split{k}_test_score"] for k in range(len(folds))])
    return scores.reshape(len(Cs), len(gammas), len(folds))  # Its grid varies gamma fastest.


def _time(search: Search, data: Dataset) -> Outcome:
    from sklearn.model_selection import StratifiedKFold

    gammas = [scale_gamma(data.X) * factor for factor in _GAMMAS]

    def on(X: Array, y: Array) -> Callable[[], Array]:
        folds = list(StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(X, y))
        return partial(search, X, y, list(_CS), gammas, folds)

    # This starts the peer's worker processes, which the timed search then reuses.
    step = max(len(data.y) // _WARM_UP_ROWS, 1)
    on(data.X[::step], data.y[::step])()
    scores, seconds = timed(on(data.X, data.y))
    return Outcome({"tune": seconds}, np.asarray(scores).mean(axis=2))


def _present(report: Report, results: dict[str, dict[str, Measurement]]) -> None:
    report.add_ratios("tune", results)
    rows, records = [], report.data.setdefault("workloads", {})
    for name, measurements in results.items():
        records[name] = {
            library: {"tune": asdict(each.timings["tune"]), "mean_scores": each.model.tolist()}
            for library, each in measurements.items()
        }
        if _PEER in measurements:
            ours, theirs = (100 * measurements[library].model for library in (OURS, _PEER))
            points = np.abs(ours - theirs)
            i, j = np.unravel_index(points.argmax(), points.shape)
            report.data.setdefault("largest_difference_in_points", {})[name] = points.max()
            largest = f"{points.max():.3f}" + " *" * bool(points.max() > _MOST_POINTS)
            where = f"C={_CS[i]:g}, gamma={_GAMMAS[j]:g} x scale"
            rows.append([name, f"{ours.max():.2f}", f"{theirs.max():.2f}", largest, where])
    if rows:
        report.blocks += [
            "Each library's best mean accuracy over the folds, and the largest difference between"
            f" their means at one setting (* is above {_MOST_POINTS} points).",
            table(["Workload", f"{OURS} %", f"{_PEER} %", "Largest difference", "At"], rows),
        ]
