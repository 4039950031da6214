"""How the peak memory of `predict` and `evaluate` grows with the rows, without a cluster."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.command import command
from benchmarks.process import in_fresh_process
from benchmarks.report import Report, figure, table
from benchmarks.suites.cluster.problem import LOGISTIC
from benchmarks.suites.reading import write_csv


def measure(report: Report, folder: Path) -> dict[str, Any]:
    sizes, model, found = (100_000, 1_000_000), folder / "m.sepx", {}
    in_fresh_process(partial(_write_tables, folder, sizes))
    for kind in ("csv", "parquet"):
        for verb, flags in (("predict", ("--out", folder / "out.txt")), ("evaluate", ())):
            jobs = (partial(command, verb, model, folder / f"{n}.{kind}", *flags) for n in sizes)
            found[f"{verb}, {kind}"] = [in_fresh_process(job)[1] for job in jobs]
    lines = [[name, *map(figure, (a, b, b / a))] for name, (a, b) in found.items()]
    report.blocks += [
        "Peak megabytes without a cluster, on ten mixed columns.",
        table(["Command", *(f"{n:,} rows" for n in sizes), "Ratio"], lines),
    ]
    return {"rows": sizes, "peak_megabytes": found}


def _write_tables(folder: Path, sizes: Sequence[int]) -> None:
    import polars as pl

    for rows in (5000, *sizes):
        write_csv(folder / f"{rows}.csv", rows, False)
        frame = pl.read_csv(folder / f"{rows}.csv", try_parse_dates=True)
        frame.write_parquet(folder / f"{rows}.parquet")
    command("train", folder / "5000.csv", *LOGISTIC, "--out", folder / "m.sepx")
