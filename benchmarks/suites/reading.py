"""How the time and memory of reading and encoding a CSV file grow with its rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from benchmarks.process import in_fresh_process
from benchmarks.report import Report, by_workload, figure, table

WORKLOADS = {"plain-csv": False, "quoted-csv": True}
PEERS: list[str] = []

_SIZES = (1_000, 100_000, 1_000_000)
_Rounds = list[list[tuple[float, float]]]  # seconds and peak megabytes, by round and then by size


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    def measure(_: str, quoted: bool) -> _Rounds:
        with TemporaryDirectory() as folder:
            paths = [Path(folder, f"{size}.csv") for size in _SIZES]
            for size, path in zip(_SIZES, paths, strict=True):
                in_fresh_process(partial(write_csv, path, size, quoted))
            return [[in_fresh_process(partial(_read, path)) for path in paths] for _ in range(runs)]

    return by_workload(workloads, WORKLOADS.__getitem__, measure, _present)


def _present(report: Report, results: dict[str, _Rounds]) -> None:
    rows = []
    for name, rounds in results.items():
        seconds, peaks = (
            [median(each[k][part] for each in rounds) for k in range(3)] for part in (0, 1)
        )
        # Memory counts from that of the smallest file, which is nearly all imports.
        memory = [peak - peaks[0] for peak in peaks[1:]]
        growth = {"seconds": seconds[2] / seconds[1], "memory": memory[1] / memory[0]}
        report.data[name] = {
            "rows": _SIZES,
            "seconds": seconds,
            "peak_megabytes": peaks,
            "growth": growth,
        }
        figures = [*seconds[1:], growth["seconds"], *memory, growth["memory"]]
        rows.append([name, *map(figure, figures)])
    header = [
        "File",
        "100,000 rows, s",
        "1,000,000, s",
        "Growth",
        "100,000, MB",
        "1,000,000, MB",
        "Growth",
    ]
    report.blocks += ["Reading and encoding ten columns of mixed kinds.", table(header, rows)]


def write_csv(path: Path, rows: int, quoted: bool) -> None:
    """Write ten columns of mixed kinds, of which `y` is the target."""
    import polars as pl

    rng = np.random.default_rng(0)
    numbers = np.where(rng.random((5, rows)) < 0.02, np.nan, rng.normal(size=(5, rows)).round(4))
    columns = {
        "id": np.arange(rows),
        **{f"x{k}": pl.Series(column, nan_to_null=True) for k, column in enumerate(numbers)},
        "town": rng.choice([f"town {k}" for k in range(20)], rows),
        "member": rng.choice(["yes", "no"], rows),
        "day": rng.integers(18_000, 20_000, rows).astype("datetime64[D]"),
        "y": rng.choice(["stay", "leave"], rows),
    }
    pl.DataFrame(columns).write_csv(path, quote_style="non_numeric" if quoted else "necessary")


def _read(path: Path) -> float:
    from separatrix._tables.preprocessor import Preprocessing, Preprocessor
    from separatrix._tables.readers.reading import open_table
    from separatrix._tables.table import ReadOptions
    from separatrix._tasks.task import ScoringOptions
    from separatrix._training.schema import Roles, read_training

    start = perf_counter()
    data = read_training(
        open_table(path, ReadOptions()), Roles("y"), ScoringOptions(), ["classification"]
    )[1].examples.data
    Preprocessor.fit(data, Preprocessing()).transform(data)
    return perf_counter() - start
