"""How the time of a fit grows with the rows, on generated data."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import generate
from benchmarks.process import in_warm_process
from benchmarks.report import Report, by_workload, figure, table
from benchmarks.timing import timed


class Model(NamedTuple):
    kind: str
    options: Mapping[str, Any] = {}
    classes: int = 2
    sizes: tuple[int, ...] = (20_000, 200_000)


_EPOCHS = {"max_iter": 2, "random_state": 0}
_RBM = {"n_components": 32, "batch_size": 64, "n_iter": 1, "random_state": 0}
WORKLOADS = {
    "logistic-regression": Model("LogisticRegression"),
    "multinomial": Model("LogisticRegression", classes=5),
    "linear-svc": Model("LinearSVC"),
    "linear-svc-hinge": Model("LinearSVC", {"loss": "hinge"}),
    "least-squares": Model("LeastSquaresClassifier"),
    "generative": Model("GenerativeClassifier"),
    "perceptron": Model("Perceptron", _EPOCHS),
    "mlp-classifier": Model("MLPClassifier", _EPOCHS),
    "rbm": Model("BernoulliRBM", _RBM),
    "svc": Model("SVC", sizes=(3_000, 10_000, 30_000)),
}
PEERS: list[str] = []

_COLUMNS = 50
_WARM_UP_ROWS = 1_000
_ENOUGH_SECONDS = 0.1


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    def measure(_: str, model: Model) -> dict[str, Any]:
        rounds, _ = in_warm_process(partial(_time, model, runs), forked=True)
        return summarise(model.sizes, rounds)

    return by_workload(workloads, WORKLOADS.__getitem__, measure, _present)


def summarise(sizes: Sequence[int], rounds: Sequence[Sequence[float]]) -> dict[str, Any]:
    """Return the median seconds by size, the last over the first, and the power law's exponent."""
    seconds = np.median(rounds, axis=0)
    return {
        "rows": sizes,
        "runs": rounds,
        "seconds": seconds.tolist(),
        "growth": float(seconds[-1] / seconds[0]),
        "exponent": float(np.polyfit(np.log(sizes), np.log(seconds), 1)[0]),
    }


def _time(model: Model, runs: int) -> list[list[float]]:
    from sklearn.exceptions import ConvergenceWarning

    import separatrix

    X, y = generate(max(model.sizes), _COLUMNS, model.classes)
    if model.kind == "BernoulliRBM":
        X = (X > 0).astype(np.float32)
    if "max_iter" in model.options:
        warnings.simplefilter("ignore", ConvergenceWarning)

    def fit(rows: int) -> None:
        getattr(separatrix, model.kind)(**model.options).fit(X[:rows], y[:rows])

    fit(_WARM_UP_ROWS)
    return [[timed(partial(fit, n), _ENOUGH_SECONDS)[1] for n in model.sizes] for _ in range(runs)]


def _present(report: Report, records: dict[str, dict[str, Any]]) -> None:
    rows = [
        [
            name,
            " / ".join(f"{rows:,}" for rows in record["rows"]),
            " / ".join(map(figure, record["seconds"])),
            figure(record["growth"]),
            f"{record['exponent']:.2f}",
        ]
        for name, record in records.items()
    ]
    report.data["workloads"] = records
    report.blocks += [
        f"Seconds to fit {_COLUMNS} normal columns, with classes that overlap. Growth is the time"
        " on ten times the rows over the time on the fewest. The exponent is the slope"
        " of log time against log rows.",
        table(["Model", "Rows", "Seconds", "Growth", "Exponent"], rows),
    ]
