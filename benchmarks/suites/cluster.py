"""Data beyond memory, on a local Dask cluster; streaming without one; and the RBF basis.

Three variables set the sizes, in megabytes: SEPARATRIX_WORKER_MEGABYTES is each worker's memory
limit, SEPARATRIX_CLUSTER_MEGABYTES the data of `beyond-memory` (by default four times the limit of
two workers), and SEPARATRIX_PEER_MEGABYTES that of `dask-ml`.
"""

import contextlib
import io
import json
import math
import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks import Unavailable, datasets
from benchmarks.process import _peak_megabytes, in_fresh_process
from benchmarks.quality.linear import Weights, objective
from benchmarks.report import Report, figure, table

WORKLOADS = ["beyond-memory", "dask-ml", "streaming", "rbf-basis"]
PEERS = ["dask", "distributed", "dask-ml", "dask-glm"]

_COLUMNS = 50
_FILE_ROWS = 250_000
_LOGISTIC = ("--target", "y", "--model", "logistic", "--no-tune", "--holdout", "0", "--json")
# How near the optimum both libraries must come.
_NEAR = 1e-6
_CENTRES = (250, 1000, 2000)


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    """Each figure is of one run: they are long."""
    report = Report()
    measures = dict(zip(WORKLOADS, (_beyond_memory, _peer, _streaming, _basis), strict=True))
    for name in workloads:
        try:
            with TemporaryDirectory() as folder:
                report.data[name] = measures[name](report, Path(folder))
        except Unavailable as reason:
            report.skipped[name] = str(reason)
        yield report


def _megabytes(name: str, default: float) -> float:
    return float(os.environ.get(f"SEPARATRIX_{name}_MEGABYTES", default))


def _rows(part: int, rows: int) -> tuple[Any, Any]:
    """Return correlated columns of mixed scales, and labels that follow a logistic model."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(part + 1)
    weights, scales = fixed.normal(size=_COLUMNS) / 3, np.exp(fixed.normal(size=_COLUMNS))
    Z = rng.standard_normal((_COLUMNS, rows)) + rng.standard_normal(rows)
    return (Z * scales[:, None]).T, (weights @ Z + rng.logistic(size=rows) > 0).astype(np.int64)


def _write(folder: Path, rows: int) -> None:
    import polars as pl

    folder.mkdir()
    for part, start in enumerate(range(0, rows, _FILE_ROWS)):
        X, y = _rows(part, min(_FILE_ROWS, rows - start))
        frame = pl.DataFrame({**{f"x{j}": x for j, x in enumerate(X.T)}, "y": y})
        # Random digits do not compress.
        frame.write_parquet(
            folder / f"part-{part}.parquet", compression="uncompressed", row_group_size=2**15
        )


def _command(*arguments: object) -> str:
    from separatrix._cli.app import main

    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            main(list(map(str, arguments)))
        except SystemExit as ending:
            if ending.code:
                raise RuntimeError(f"separatrix {arguments[0]} ended with {ending.code}") from None
    return output.getvalue()


def _beyond_memory(report: Report, folder: Path) -> dict[str, Any]:
    limit = _megabytes("WORKER", 800)
    megabytes = _megabytes("CLUSTER", 4 * 2 * limit)
    if shutil.disk_usage(folder).free < 1.2 * megabytes * 2**20:
        raise Unavailable(f"it needs {1.2 * megabytes:,.0f} MB of free disk in {folder.parent}")
    rows = math.ceil(megabytes * 2**20 / (8 * _COLUMNS))
    in_fresh_process(partial(_write, folder / "data", rows))
    in_fresh_process(partial(_write, folder / "few", 2000))
    stored = sum(path.stat().st_size for path in (folder / "data").iterdir()) / 2**20
    found = {}
    for workers in (2, 1):
        result, peak = in_fresh_process(partial(_train, folder, workers, limit))
        found[workers] = {**result, "client_megabytes": peak}
    ratio = found[1]["seconds"] / found[2]["seconds"]
    keys = ("seconds", "worker_megabytes", "client_megabytes")
    lines = [
        [str(k), r["status"], f"{r['gap']:.1e}", str(r["passes"]), *(figure(r[x]) for x in keys)]
        for k, r in sorted(found.items())
    ]
    header = ["Workers", "Status", "Gap", "Passes", "Seconds", "Peak worker, MB", "Client, MB"]
    report.blocks += [
        f"`train {' '.join(_LOGISTIC[2:-1])}` on {rows:,} rows of {_COLUMNS} columns:"
        f" {stored:,.0f} MB of Parquet, against {limit:,.0f} MB a worker. Two workers are"
        f" {figure(ratio)} times as fast as one.",
        table(header, lines),
    ]
    return {"rows": rows, "megabytes": stored, "limit": limit, "workers": found, "ratio": ratio}


def _train(folder: Path, workers: int, limit: float) -> dict[str, Any]:
    from distributed import Client

    from separatrix._cluster.blocks import Blocks
    from separatrix._cluster.connection import local_cluster
    from separatrix._tables import sizes

    passes, reduce = [], Blocks.reduce

    def counted(blocks: Any, *arguments: Any) -> Any:
        start, result = perf_counter(), reduce(blocks, *arguments)
        if blocks.on_dask and blocks.steps:  # With no steps it only cuts the files.
            passes.append(perf_counter() - start)
        return result

    Blocks.reduce = counted
    sizes.BLOCKS_ABOVE = 0  # The warm-up, and data of a trial size, go the same way.
    with local_cluster(workers, int(limit * 2**20)) as cluster, Client(cluster) as client:
        flags = (*_LOGISTIC, "--out", folder / "m.sepx", "--cluster", cluster.scheduler_address)
        started = set(client.run(os.getpid).values())
        _command("train", folder / "few", *flags)
        passes.clear()
        start = perf_counter()
        certificate = json.loads(_command("train", folder / "data", *flags))["certificate"]
        seconds = perf_counter() - start
        if set(client.run(os.getpid).values()) != started:
            raise Unavailable(f"a worker went over its {limit:,.0f} MB and was restarted")
        peak = max(client.run(_peak_megabytes).values())
    times = {"seconds": seconds, "passes": len(passes), "pass_seconds": passes}
    return {**certificate, **times, "worker_megabytes": peak}


def _peer(report: Report, folder: Path) -> dict[str, Any]:
    rows = math.ceil(_megabytes("PEER", 400) * 2**20 / (8 * _COLUMNS))
    found = in_fresh_process(partial(_race, rows))[0]
    ours, *theirs = found
    reached = [each["seconds"] for each in theirs if each["excess"] <= _NEAR]
    ratio = min(reached or [each["seconds"] for each in theirs]) / ours["seconds"]
    lines = [[r["name"], figure(r["seconds"]), f"{r['excess']:.1e}"] for r in found]
    report.blocks += [
        f"Logistic regression to within {_NEAR:g} of the optimum, on a Dask array of {rows:,} rows"
        f" that two workers hold in memory. dask-ml takes {'' if reached else 'over '}"
        f"{figure(ratio)} times as long.",
        table(["Solver", "Seconds", "Above the optimum"], lines),
    ]
    return {"rows": rows, "runs": found, "ratio": ratio, "is_lower_bound": not reached}


def _race(rows: int) -> list[dict[str, Any]]:
    """The peer gets standardised columns, and the fewest iterations that reach the target.

    Its penalty takes in the intercept, and its Newton solver has none. On so many rows neither
    shows at this tolerance, so all are judged by the same objective.
    """
    try:
        from dask_ml.linear_model import LogisticRegression as Theirs
    except ImportError as error:
        raise Unavailable(f"dask-ml cannot be imported: {error}") from None
    import dask.array as da
    from distributed import Client

    from separatrix import LogisticRegression
    from separatrix._cluster.connection import local_cluster

    warnings.filterwarnings("ignore", category=FutureWarning, module="dask")
    X, y = _rows(0, rows)
    X = np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0))
    best = LogisticRegression(tol=1e-12).fit(X, y).certificate_.objective
    with local_cluster(2) as cluster, Client(cluster) as client:

        def spread(array: Any) -> Any:
            parts = np.array_split(array, 8)
            held = zip(client.scatter(parts, hash=False), parts, strict=True)
            return da.concatenate([da.from_delayed(f, p.shape, p.dtype) for f, p in held]).persist()

        data = spread(X), spread(y)

        def attempt(name: str, model: Any, data: Any = data) -> dict[str, Any]:
            start = perf_counter()
            model.fit(*data)
            seconds = perf_counter() - start
            excess = objective(Weights(model.coef_, model.intercept_), X, y, "log") / best - 1
            return {"name": name, "seconds": seconds, "excess": excess}

        def theirs(solver: str, steps: int) -> Any:
            return Theirs(solver=solver, max_iter=steps, tol=0, solver_kwargs={"normalize": False})

        few = spread(X[:4000]), spread(y[:4000])
        for model in (LogisticRegression(), theirs("newton", 1), theirs("lbfgs", 1)):
            attempt("warm-up", model, few)
        found = [attempt("Separatrix", LogisticRegression(tol=_NEAR))]
        for solver, tries in (("newton", range(2, 10)), ("lbfgs", (8, 10, 12, 15, 19, 24, 30, 40))):
            for steps in tries:
                last = attempt(f"dask-ml, {solver}, {steps} steps", theirs(solver, steps))
                if last["excess"] <= _NEAR:
                    break
            found.append(last)
    return found


def _streaming(report: Report, folder: Path) -> dict[str, Any]:
    sizes, model, found = (100_000, 1_000_000), folder / "m.sepx", {}
    in_fresh_process(partial(_write_tables, folder, sizes))
    for kind in ("csv", "parquet"):
        for command, flags in (("predict", ("--out", folder / "out.txt")), ("evaluate", ())):
            jobs = (
                partial(_command, command, model, folder / f"{n}.{kind}", *flags) for n in sizes
            )
            found[f"{command}, {kind}"] = [in_fresh_process(job)[1] for job in jobs]
    lines = [[name, *map(figure, (a, b, b / a))] for name, (a, b) in found.items()]
    report.blocks += [
        "Peak megabytes without a cluster, on ten mixed columns.",
        table(["Command", *(f"{n:,} rows" for n in sizes), "Ratio"], lines),
    ]
    return {"rows": sizes, "peak_megabytes": found}


def _write_tables(folder: Path, sizes: Sequence[int]) -> None:
    import polars as pl

    from benchmarks.suites.reading import _write as write_csv

    for rows in (5000, *sizes):
        write_csv(folder / f"{rows}.csv", rows, False)
        frame = pl.read_csv(folder / f"{rows}.csv", try_parse_dates=True)
        frame.write_parquet(folder / f"{rows}.parquet")
    _command("train", folder / "5000.csv", *_LOGISTIC, "--out", folder / "m.sepx")


def _basis(report: Report, folder: Path) -> dict[str, Any]:
    found = in_fresh_process(partial(_accuracies, datasets.load("letter")))[0]
    report.blocks += [
        'Test accuracy on letter, with gamma="scale": the SVM at C=10, and least squares at'
        " alpha=0.001 on a Dask array of the RBF basis.",
        table(["Model", "Accuracy"], [[name, f"{share:.1%}"] for name, share in found.items()]),
    ]
    return found


def _accuracies(data: datasets.Dataset) -> dict[str, float]:
    import dask.array as da

    from separatrix import SVC, LeastSquaresClassifier
    from separatrix._workflow.bases import Basis

    found = {"SVC": SVC(C=10).fit(data.X, data.y).score(data.X_test, data.y_test)}
    X = da.from_array(data.X, (5000, -1))
    for centres in _CENTRES:
        basis = Basis("rbf", centres, 1 / (data.X.shape[1] * data.X.var())).learn(data.X, 0)
        features = X.map_blocks(basis.transform, chunks=(X.chunks[0], centres), dtype=float)
        model = LeastSquaresClassifier(alpha=1e-3).fit(features.persist(), data.y)
        found[f"rbf:{centres}"] = model.score(basis.transform(data.X_test), data.y_test)
    return found
