"""The test loss and time of `separatrix.train` with default flags, beside CatBoost's."""

import csv
import json
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import data_file
from benchmarks.league import WITH_CLASSES
from benchmarks.process import in_fresh_process, in_warm_process
from benchmarks.report import Report, by_workload, figure, table
from benchmarks.rounds import with_peers

WORKLOADS = [
    *WITH_CLASSES,
    *("ames", "concrete", "diamonds", "deliveries", "hotel_rates", "computers", "grades"),
]
_LARGE = ["courses", "adult_all", "diamonds_all", "flights"]
EXTRAS = ["messages", *_LARGE]
PEERS = ["catboost", "lightgbm", "mapie"]
COVERAGE = 0.9
MAPIE_FILE = Path("build/mapie.json")  # which `benchmarks.league_mapie` writes

_MIN_PROBABILITY = 1e-6
# A column with at least this many words in its mean cell is text, and not a category.
_TEXT_WORDS = 5


class Workload(NamedTuple):
    train: Path
    test: Path
    is_regression: bool
    catboost: float  # the recorded test loss with defaults
    bagged: float | None  # and that of five models, each stopped early on one fold


class Scores(NamedTuple):
    loss: float  # log loss, or RMSE
    error_rate: float | None = None
    seconds: float | None = None


class Coverage(NamedTuple):
    """How conformal sets or intervals do on the test file."""

    coverage: float
    size: float  # the mean number of labels, or the mean width

    @classmethod
    def of_sets(cls, sets: Sequence[Any], y: Any) -> "Coverage":
        hits = [str(label) in map(str, found) for label, found in zip(y, sets, strict=True)]
        return cls(fmean(hits), fmean(map(len, sets)))

    @classmethod
    def of_intervals(cls, intervals: Any, y: Any) -> "Coverage":
        lower, upper = intervals.T
        return cls(fmean((lower <= y) & (y <= upper)), fmean(upper - lower))


class Result(NamedTuple):
    ours: Scores
    model: str
    megabytes: float
    is_covered: bool | None  # whether the printed interval holds the test file's score
    catboost: Scores
    bagged: float | None
    conformal: Coverage | None = None
    drifted: Sequence[str] = ()  # the columns of the test file that raise a drift alarm
    mapie: Coverage | None = None
    lightgbm: Scores | None = None


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    """Each table is run once whatever `runs` is: the losses repeat, and the times are long."""
    has_peer = with_peers.get() and find_spec("catboost") is not None
    mapie = json.loads(MAPIE_FILE.read_text()) if MAPIE_FILE.exists() else {}

    def measure(name: str, workload: Workload) -> Result:
        result = in_warm_process(partial(_separatrix, workload))[0]
        if has_peer:
            result = result._replace(catboost=in_fresh_process(partial(_catboost, workload))[0])
        if with_peers.get() and name in _LARGE and find_spec("lightgbm"):
            result = result._replace(lightgbm=in_fresh_process(partial(_lightgbm, workload))[0])
        return result._replace(mapie=Coverage(**mapie[name]) if name in mapie else None)

    for report in by_workload(workloads, find_workload, measure, _present):
        if not mapie:
            report.skipped["MAPIE"] = "run python -m benchmarks.league_mapie first"
        if with_peers.get() and not has_peer:
            report.skipped["CatBoost"] = "it is not installed, so its losses are the recorded ones"
        yield report


def find_workload(name: str) -> Workload:
    with data_file("league/index.csv").open(newline="") as stream:
        row = next(row for row in csv.DictReader(stream) if row["table"] == name)
    files = (data_file(f"league/{name}-{part}.csv") for part in ("train", "test"))
    bagged = float(row["bagged"]) if row["bagged"] else None
    return Workload(*files, row["task"] == "regression", float(row["catboost"]), bagged)


def _read(path: Path) -> tuple[Any, Any]:
    """Return a table's features, and its last column."""
    import pandas as pd

    frame = pd.read_csv(path)
    y = frame.pop(frame.columns[-1])
    return frame, y


def _scores(model: Any, X: Any, y: Any, is_regression: bool, seconds: float) -> Scores:
    """Score either library's model. A class that training never saw has a probability of 0."""
    predicted = np.ravel(model.predict(X))
    if is_regression:
        return Scores(float(np.sqrt(np.mean((predicted - y.to_numpy()) ** 2))), None, seconds)
    labels = y.to_numpy(str)
    is_true = labels[:, None] == np.asarray(model.classes_).astype(str)
    probabilities = (model.predict_proba(X) * is_true).sum(axis=1).clip(_MIN_PROBABILITY)
    error_rate = float(np.mean(predicted.astype(str) != labels))
    return Scores(-float(np.log(probabilities).mean()), error_rate, seconds)


def _separatrix(workload: Workload) -> Result:
    """Time all of `train`: reading, the search, the held-out score and the final fit."""
    from separatrix import DataWarning, save, train

    warnings.simplefilter("ignore", DataWarning)
    y_test = _read(workload.test)[1]
    task = "regression" if workload.is_regression else "classification"
    _warm_up(task)
    start = perf_counter()
    model = train(workload.train, y_test.name, task=task)
    seconds = perf_counter() - start
    scores = _scores(model, workload.test, y_test, workload.is_regression, seconds)
    with TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model.sepx"))
        megabytes = path.stat().st_size / 1e6
    report = model.report_
    if scores.error_rate is None:
        score, interval = scores.loss, report["holdout"]["rmse_interval"]
    else:
        score, interval = 1 - scores.error_rate, report["holdout"]["accuracy_interval"]
    is_covered, y = interval and interval[0] <= score <= interval[1], y_test.to_numpy()
    if workload.is_regression:
        conformal = Coverage.of_intervals(model.predict_interval(workload.test, COVERAGE), y)
    else:
        conformal = Coverage.of_sets(model.predict_set(workload.test, COVERAGE), y)
    drifted = [c["name"] for c in model.drift(workload.test)["by_column"] if c["drifted"]]
    peers = Scores(workload.catboost), workload.bagged
    return Result(scores, report["model"], megabytes, is_covered, *peers, conformal, drifted)


def _warm_up(task: str) -> None:
    """Import the libraries and load compiled code. CatBoost's import is not timed either."""
    from separatrix import train

    a, b, noise = np.random.default_rng(0).exponential(size=(3, 200))
    y = a + noise if task == "regression" else a > noise
    train({"a": a, "b": b, "y": y}, "y", task=task, holdout=0)


def default_catboost(workload: Workload) -> tuple[Any, Any, Any, Any, Any]:
    """Return an unfitted model, and then X, y, X_test and y_test as it takes them."""
    import joblib
    from catboost import CatBoostClassifier, CatBoostRegressor

    (X, y), (X_test, y_test) = _read(workload.train), _read(workload.test)
    words = list(X.select_dtypes(exclude="number"))
    for frame in (X, X_test):
        frame[words] = frame[words].fillna("").astype(str)
    text = [name for name in words if X[name].str.split().str.len().mean() >= _TEXT_WORDS]
    model = (CatBoostRegressor if workload.is_regression else CatBoostClassifier)(
        cat_features=[name for name in words if name not in text],
        text_features=text,
        thread_count=joblib.cpu_count(),  # Its own count ignores a container's limit.
        verbose=False,
        allow_writing_files=False,
    )
    return model, X, y, X_test, y_test


def _catboost(workload: Workload) -> Scores:
    """Time the fit alone, on all cores."""
    model, X, y, X_test, y_test = default_catboost(workload)
    start = perf_counter()
    model.fit(X, y)
    return _scores(model, X_test, y_test, workload.is_regression, perf_counter() - start)


def _lightgbm(workload: Workload) -> Scores:
    """Time the fit alone, with defaults, on all cores."""
    import joblib
    from lightgbm import LGBMClassifier, LGBMRegressor

    (X, y), (X_test, y_test) = _read(workload.train), _read(workload.test)
    words = dict.fromkeys(X.select_dtypes(exclude="number"), "category")
    model = (LGBMRegressor if workload.is_regression else LGBMClassifier)(
        n_jobs=joblib.cpu_count(), verbose=-1
    )
    X, X_test, start = X.astype(words), X_test.astype(words), perf_counter()
    model.fit(X, y)
    return _scores(model, X_test, y_test, workload.is_regression, perf_counter() - start)


def _ratios(result: Result) -> dict[str, float | None]:
    """Return our figures over CatBoost's, so that below 1 is better."""
    ours, theirs = result.ours, result.catboost
    return {
        "loss": ours.loss / theirs.loss,
        "bagged_loss": result.bagged and ours.loss / result.bagged,
        "seconds": theirs.seconds and ours.seconds / theirs.seconds,
        "size": result.conformal and result.mapie and result.conformal.size / result.mapie.size,
    }


def _present(report: Report, results: dict[str, Result]) -> None:
    header = ["Table", "Loss", "Over CatBoost", "Over bagged", "Error %", "CatBoost %"]
    header += ["Seconds", "CatBoost s", "MB", "In interval", "Chosen"]
    report.blocks += [
        "Test log loss, or RMSE. A ratio is our figure over CatBoost's, so below 1 is better.",
        table(header, [[name, *_cells(result)] for name, result in results.items()]),
    ]
    header = ["Table", "Covered %", "MAPIE %", "Size", "MAPIE size", "Drift alarms"]
    report.blocks += [
        f"Conformal sets or intervals of {COVERAGE:.0%}. A size is the mean number of labels, or"
        " the mean width.",
        table(header, [[name, *_conformal_cells(result)] for name, result in results.items()]),
    ]
    report.data["workloads"] = {
        name: {k: v._asdict() if hasattr(v, "_asdict") else v for k, v in r._asdict().items()}
        for name, r in results.items()
    }
    if small := {name: result for name, result in results.items() if name in WORKLOADS}:
        _summarise(report, small)
    if large := {name: result for name, result in results.items() if name in _LARGE}:
        _summarise_large(report, large)


def _summarise_large(report: Report, results: dict[str, Result]) -> None:
    if rows := [
        [name, f"{r.lightgbm.loss / r.catboost.loss:.3f}", figure(r.lightgbm.seconds)]
        for name, r in results.items()
        if r.lightgbm
    ]:
        report.blocks.append(table(["Table", "LightGBM's loss over CatBoost's", "Seconds"], rows))
    for key in ("loss", "seconds"):
        if ratios := [ratio for result in results.values() if (ratio := _ratios(result)[key])]:
            report.data[f"large_{key}"] = mean = geometric_mean(ratios)
            report.blocks.append(f"On the large tables, {key} over CatBoost's: {mean:.3f}.")


def _cells(result: Result) -> list[str]:
    ratios, sides = _ratios(result), (result.ours, result.catboost)
    return [
        f"{result.ours.loss:.5g}",
        *("-" if ratios[key] is None else f"{ratios[key]:.3f}" for key in ("loss", "bagged_loss")),
        *("-" if side.error_rate is None else f"{100 * side.error_rate:.2f}" for side in sides),
        *(figure(side.seconds) for side in sides),
        figure(result.megabytes),
        {True: "yes", False: "no", None: "-"}[result.is_covered],
        result.model,
    ]


def _conformal_cells(result: Result) -> list[str]:
    sides = result.conformal, result.mapie
    return [
        *("-" if side is None else f"{100 * side.coverage:.1f}" for side in sides),
        *("-" if side is None else f"{side.size:.5g}" for side in sides),
        ", ".join(result.drifted) or "none",
    ]


def _summarise(report: Report, results: dict[str, Result]) -> None:
    titles = {"loss": "Loss", "bagged_loss": "Loss, over bagged", "seconds": "Time"}
    titles["size"] = "Size of a set or interval, over MAPIE's"
    summary: dict[str, Any] = {}
    rows = []
    for key, title in titles.items():
        if ratios := {name: ratio for name, r in results.items() if (ratio := _ratios(r)[key])}:
            mean, worst = geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
            wins = sum(ratio < 1 for ratio in ratios.values())
            summary[key] = {"geometric_mean": mean, "wins": wins, "worst": ratios[worst]}
            shown = f"{mean:.3f}", f"{wins} of {len(ratios)}", f"{ratios[worst]:.3f} ({worst})"
            rows.append([title, *shown])
    summary["covered"] = sum(bool(result.is_covered) for result in results.values())
    words = f"The printed interval holds the test score on {summary['covered']} of {len(results)}."
    for side, title in (("ours", "Separatrix"), ("catboost", "CatBoost")):
        rates = [getattr(result, side).error_rate for result in results.values()]
        if rates := [rate for rate in rates if rate is not None]:
            summary[f"{side}_error_rate"] = fmean(rates)
            words += f" The mean error rate of {title} is {100 * fmean(rates):.2f}%."
    for side, title in (("conformal", "Separatrix"), ("mapie", "MAPIE")):
        if found := [each.coverage for r in results.values() if (each := getattr(r, side))]:
            summary[f"{side}_coverage"] = fmean(found)
            words += f" The mean coverage of {title} is {100 * fmean(found):.2f}%."
    summary["drifted"] = sum(bool(result.drifted) for result in results.values())
    words += f" Test files that raise a drift alarm: {summary['drifted']}."
    header = ["Over CatBoost, on the small tables", "Geometric mean", "Wins", "Worst"]
    report.blocks += [table(header, rows), words]
    report.data["summary"] = summary
