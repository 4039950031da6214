"""Logistic regression on more Parquet than the workers' memory holds, on one worker and two."""

import json
import math
import os
import shutil
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from benchmarks import Unavailable
from benchmarks.command import command
from benchmarks.process import in_fresh_process, peak_megabytes
from benchmarks.report import Report, figure, table
from benchmarks.suites.cluster.problem import COLUMNS, LOGISTIC, generate_part, size_setting

_FILE_ROWS = 250_000


def measure(report: Report, folder: Path) -> dict[str, Any]:
    limit = size_setting("WORKER", 800)
    megabytes = size_setting("CLUSTER", 4 * 2 * limit)
    if shutil.disk_usage(folder).free < 1.2 * megabytes * 2**20:
        raise Unavailable(f"it needs {1.2 * megabytes:,.0f} MB of free disk in {folder.parent}")
    rows = math.ceil(megabytes * 2**20 / (8 * COLUMNS))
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
        f"`train {' '.join(LOGISTIC[2:-1])}` on {rows:,} rows of {COLUMNS} columns:"
        f" {stored:,.0f} MB of Parquet, against {limit:,.0f} MB a worker. Two workers are"
        f" {figure(ratio)} times as fast as one.",
        table(header, lines),
    ]
    return {"rows": rows, "megabytes": stored, "limit": limit, "workers": found, "ratio": ratio}


def _write(folder: Path, rows: int) -> None:
    import polars as pl

    folder.mkdir()
    for part, start in enumerate(range(0, rows, _FILE_ROWS)):
        X, y = generate_part(part, min(_FILE_ROWS, rows - start))
        frame = pl.DataFrame({**{f"x{j}": x for j, x in enumerate(X.T)}, "y": y})
        # Random digits do not compress.
        frame.write_parquet(
            folder / f"part-{part}.parquet", compression="uncompressed", row_group_size=2**15
        )


def _train(folder: Path, workers: int, limit: float) -> dict[str, Any]:
    from distributed import Client

    from separatrix._runtime.cluster.blocks import Blocks
    from separatrix._runtime.cluster.connection import local_cluster
    from separatrix._tables.blocks import sizes

    passes, reduce = [], Blocks.reduce

    def counted(blocks: Any, *arguments: Any) -> Any:
        start, result = perf_counter(), reduce(blocks, *arguments)
        if blocks.on_dask and blocks.steps:  # With no steps it only cuts the files.
            passes.append(perf_counter() - start)
        return result

    Blocks.reduce = counted
    sizes.BLOCKS_ABOVE = 0  # The warm-up, and data of a trial size, go the same way.
    with local_cluster(workers, int(limit * 2**20)) as cluster, Client(cluster) as client:
        flags = (*LOGISTIC, "--out", folder / "m.sepx", "--cluster", cluster.scheduler_address)
        started = set(client.run(os.getpid).values())
        command("train", folder / "few", *flags)
        passes.clear()
        start = perf_counter()
        certificate = json.loads(command("train", folder / "data", *flags))["certificate"]
        seconds = perf_counter() - start
        if set(client.run(os.getpid).values()) != started:
            raise Unavailable(f"a worker went over its {limit:,.0f} MB and was restarted")
        peak = max(client.run(peak_megabytes).values())
    times = {"seconds": seconds, "passes": len(passes), "pass_seconds": passes}
    return {**certificate, **times, "worker_megabytes": peak}
