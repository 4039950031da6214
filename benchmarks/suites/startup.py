"""What a user waits for: help, a few predictions, the first compilation, and Ctrl-C."""

import compileall
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, time
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import Unavailable
from benchmarks.datasets import generate
from benchmarks.process import in_warm_process
from benchmarks.report import Report, by_workload, figure, table

_CTRL_C = "ctrl-c"
WORKLOADS = ["help", "predict-100", "first-train", _CTRL_C]
PEERS = ["scikit-learn"]

Clock = Callable[[], float]

_BASELINE = "import sklearn.svm"
_PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
_ENOUGH_SECONDS = 25  # No further run starts once a workload's runs have taken this long.
_MOMENTS = (0.2, 0.5, 1.0, 2.0)  # seconds into a fit at which Ctrl-C is pressed
_LONG_FIT = (100_000, 100)  # rows and columns


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    def measure(name: str, _: str) -> dict[str, Any]:
        if name == _CTRL_C:
            return _ctrl_c()
        with _CLOCKS[name]() as clock:
            return _against_baseline(clock, runs)

    return by_workload(workloads, str, measure, _present)


def _against_baseline(clock: Clock, runs: int) -> dict[str, Any]:
    baseline, ours, theirs = _warmed(sys.executable, "-c", _BASELINE), [], []
    for _ in range(runs):
        theirs.append(baseline())
        if sum(ours) < _ENOUGH_SECONDS:
            ours.append(clock())
    return {"runs": ours, "baseline_runs": theirs, "multiple": median(ours) / median(theirs)}


def _seconds(*command: str | Path) -> float:
    start = perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return perf_counter() - start


def _warmed(*command: str | Path) -> Clock:
    """Run `command` once, to compile it and bring its files into memory."""
    _seconds(*command)
    return partial(_seconds, *command)


def _separatrix() -> str:
    if (path := shutil.which("separatrix", path=sysconfig.get_path("scripts"))) is None:
        raise Unavailable("the separatrix command is not installed beside this Python")
    return path


@contextmanager
def _predict_clock() -> Iterator[Clock]:
    X, y = generate(2_100, 10, classes=3)
    cells, names = np.column_stack([X, y]), [*(f"x{k}" for k in range(X.shape[1])), "y"]
    with TemporaryDirectory() as folder:
        train, test, model = (Path(folder, name) for name in ("train.csv", "test.csv", "svm.sepx"))
        for path, rows in ((train, cells[100:]), (test, cells[:100])):
            np.savetxt(path, rows, "%.6g", ",", header=",".join(names), comments="")
        flags = ["--target", "y", "--model", "svm", "--no-tune", "--out", model]
        # pip compiles the bytecode of a wheel, such as the peer's, but not of an editable install.
        compileall.compile_dir(Path(find_spec("separatrix").origin).parent, quiet=1)
        _seconds(_separatrix(), "train", train, *flags)
        yield _warmed(_separatrix(), "predict", model, test)


def _first_train() -> float:
    """Return the extra seconds of a default `train` whose Numba cache is empty."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        flags = "--target", "species", "--out", Path(folder, "penguins.sepx")
        first, second = (_seconds(_separatrix(), "train", _PENGUINS, *flags) for _ in range(2))
    return first - second


_CLOCKS: dict[str, Callable[[], AbstractContextManager[Clock]]] = {
    "help": lambda: nullcontext(_warmed(_separatrix(), "--help")),
    "predict-100": _predict_clock,
    "first-train": partial(nullcontext, _first_train),
}


def _ctrl_c() -> dict[str, Any]:
    try:
        delays, _ = in_warm_process(_interrupt_fits, forked=True)
    except subprocess.CalledProcessError as error:  # A crash is a finding, and a likely one here.
        return {"exit_status": error.returncode}
    return {"exit_status": 0, "delays": delays, "median": median(delays), "worst": max(delays)}


def _interrupt_fits() -> list[float]:
    from separatrix import SVC

    if sys.platform == "win32":
        raise Unavailable("a process cannot send itself Ctrl-C on Windows")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    delays = []
    for classes in (2, 10):
        X, y = generate(*_LONG_FIT, classes)
        SVC().fit(X[:3_000], y[:3_000])
        delays += [delay_of_ctrl_c(partial(SVC(C=100).fit, X, y), moment) for moment in _MOMENTS]
    return delays


def delay_of_ctrl_c(call: Callable[[], object], moment: float) -> float:
    """Return the seconds from Ctrl-C, pressed `moment` seconds into `call`, until it has ended."""
    due = time() + moment
    # Another process presses it, as a terminal would: a thread would have to wait for the GIL.
    press = f"time.sleep(max({due} - time.time(), 0)); os.kill({os.getpid()}, {signal.SIGINT:d})"
    with subprocess.Popen([sys.executable, "-S", "-c", f"import os, time; {press}"]) as key:
        try:
            call()
        except KeyboardInterrupt:
            return time() - due
        finally:
            key.kill()
    raise RuntimeError("the call ended without being interrupted")


def _present(report: Report, records: dict[str, dict[str, Any]]) -> None:
    report.data["workloads"] = records
    rows = [
        [
            name,
            str(len(record["runs"])),
            *(figure(median(record[runs])) for runs in ("runs", "baseline_runs")),
            figure(record["multiple"]),
        ]
        for name, record in records.items()
        if name != _CTRL_C
    ]
    if rows:
        report.blocks += [
            f'Seconds, and their multiple of the time of `python -c "{_BASELINE}"`.'
            " For the first train they are the extra time with an empty Numba cache.",
            table(["Workload", "Runs", "Seconds", "Import", "Multiple"], rows),
        ]
    if (delay := records.get(_CTRL_C)) and delay["exit_status"]:
        report.blocks.append(f"**Ctrl-C failed**: the process ended with {delay['exit_status']}.")
    elif delay:
        report.blocks.append(
            f"Ctrl-C ends an SVM fit of {_LONG_FIT[0]:,} rows after {figure(delay['median'])} s"
            f" (the median of {len(delay['delays'])}), and at worst {figure(delay['worst'])} s."
        )
