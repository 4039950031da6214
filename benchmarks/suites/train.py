"""The `train` command with default flags, beside a tuned scikit-learn SVC. Each has one core."""

import json
import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from benchmarks.command import command
from benchmarks.datasets import TABLES, data_file, scale_gamma
from benchmarks.process import in_fresh_process
from benchmarks.report import Report, by_workload, figure, table


class Workload(NamedTuple):
    file: str
    target: str | None
    # A test file; or the number of training rows; or None to test on every fourth row.
    split: str | int | None
    sep: str = ","  # These two are for the reference alone.
    drop: tuple[str, ...] = ()


WORKLOADS = {
    "adult": Workload("adult-train.csv", None, "adult-test.csv"),
    **{n: Workload(f"{n}.csv", *TABLES[n]) for n in ("letter", "satellite", "dna", "spam")},
    "svmguide1": Workload("svmguide1", None, "svmguide1.t"),
    "titanic": Workload("titanic.csv", "Survived", None, drop=("PassengerId", "Name")),
    "bank": Workload("bank.csv", "y", None, ";"),
    "winequality-red": Workload("winequality-red.csv", "quality", None, ";"),
}
PEERS = ["scikit-learn"]

_SEARCH_ROWS = 4000


class Result(NamedTuple):
    accuracy: float
    seconds: float
    model: str


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    """Each table is run once whatever `runs` is: the times are long, and are summed."""
    compile_once = cache(partial(in_fresh_process, _compile))

    def measure(_: str, workload: Workload) -> list[Result]:
        with TemporaryDirectory() as folder:
            arguments = workload, *_split(workload, Path(folder)), Path(folder)
            compile_once()
            jobs = (partial(_on_one_core, job, *arguments) for job in (_separatrix, _reference))
            return [in_fresh_process(job)[0] for job in jobs]

    return by_workload(workloads, WORKLOADS.__getitem__, measure, _present)


def _present(report: Report, results: dict[str, list[Result]]) -> None:
    ours, theirs = zip(*results.values(), strict=True)
    means = [100 * fmean(r.accuracy for r in side) for side in (ours, theirs)]
    sums = [sum(r.seconds for r in side) for side in (ours, theirs)]
    rows = [
        [
            name,
            *(f"{100 * r.accuracy:.2f}" for r in pair),
            *(figure(r.seconds) for r in pair),
            pair[0].model,
        ]
        for name, pair in results.items()
    ]
    rows.append(["Mean, or total", *(f"{mean:.2f}" for mean in means), *map(figure, sums), ""])
    header = ["Table", "Separatrix %", "Tuned SVC %", "Separatrix s", "Tuned SVC s", "Chosen"]
    report.blocks += [
        f"Test accuracy and seconds. Their time over ours is {figure(sums[1] / sums[0])}.",
        table(header, rows),
    ]
    report.data["workloads"] = {
        name: {"Separatrix": pair[0]._asdict(), "scikit-learn": pair[1]._asdict()}
        for name, pair in results.items()
    }
    report.data["ratios"] = {"seconds": sums[1] / sums[0]}


def _split(workload: Workload, folder: Path) -> tuple[Path, Path]:
    source = data_file(workload.file)
    if isinstance(workload.split, str):
        return source, data_file(workload.split)
    head, *rows = source.read_text().splitlines(keepends=True)
    index = np.arange(len(rows))
    is_test = index % 4 == 3 if workload.split is None else index >= workload.split
    for name, side in (("train.csv", ~is_test), ("test.csv", is_test)):
        (folder / name).write_text(head + "".join(rows[k] for k in index[side]))
    return folder / "train.csv", folder / "test.csv"


def _on_one_core(job: Any, *arguments: Any) -> Result:
    from threadpoolctl import threadpool_limits

    os.environ |= dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
    )
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with threadpool_limits(1):
        return job(*arguments)


def _compile() -> None:
    from separatrix import train

    X = np.random.default_rng(0).exponential(size=(3, 700))
    for y in (X[0] > 1, X.argmax(axis=0)):
        train({"a": X[0], "b": X[1], "c": X[2] + X[0], "y": y + (X[2] > 2)}, "y")


def _separatrix(workload: Workload, train: Path, test: Path, folder: Path) -> Result:
    """Time the whole command: its imports but NumPy's, its reading and its held-out score."""
    start, model = perf_counter(), folder / "model.sepx"
    target = [] if workload.target is None else ["--target", workload.target]
    report = json.loads(command("train", train, *target, "--out", model, "--json"))
    seconds = perf_counter() - start
    words = [report["model"], report["params"].get("kernel"), report["basis"]]
    words.append("on ranks" * (report["scaling"] == "ranks"))
    accuracy = json.loads(command("evaluate", model, test, "--json"))["accuracy"]
    return Result(accuracy, seconds, " ".join(filter(None, words)))


def _reference(workload: Workload, train: Path, test: Path, _: Path) -> Result:
    """Time the search and the refit alone."""
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from sklearn.svm import SVC

    (frame, y), (frame_test, y_test) = (_frame(workload, path) for path in (train, test))
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (words, make_column_selector(dtype_exclude="number")),
    )
    X = encoder.fit_transform(frame)
    start, scale = perf_counter(), scale_gamma(X)
    grid = {"C": [1, 10, 100], "gamma": [scale / 4, scale, 4 * scale]}
    rows = np.random.default_rng(0).permutation(len(y))[:_SEARCH_ROWS]
    search = GridSearchCV(SVC(cache_size=2048), grid, cv=3, refit=False).fit(X[rows], y[rows])
    model = SVC(cache_size=2048, **search.best_params_).fit(X, y)
    seconds = perf_counter() - start
    return Result(model.score(encoder.transform(frame_test), y_test), seconds, "svm")


def _frame(workload: Workload, path: Path) -> tuple[Any, Any]:
    import pandas as pd
    from sklearn.datasets import load_svmlight_file

    if not workload.file.endswith(".csv"):
        X, y = load_svmlight_file(path)
        return pd.DataFrame(X.toarray()), y
    header = None if workload.target is None else 0
    frame = pd.read_csv(path, sep=workload.sep, header=header, skipinitialspace=True)
    labels = frame.pop(workload.target or frame.columns[-1]).astype(str).str.rstrip(".")
    return frame.drop(columns=list(workload.drop)), labels.to_numpy(str)
