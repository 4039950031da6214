"""Networks: the same layers, batch size and epochs, with Adam in float32; and dropout's gain."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from benchmarks import Unavailable
from benchmarks.datasets import Array, Dataset, load
from benchmarks.machine import thread_counts
from benchmarks.process import in_fresh_process
from benchmarks.quality.network import Layers, accuracy
from benchmarks.report import Report, by_workload, table
from benchmarks.rounds import OURS, Measurement, Outcome, Variants, run_interleaved
from benchmarks.timing import timed


class Setup(NamedTuple):
    hidden: tuple[int, ...]
    batch: int
    epochs: int


SETUPS = {"fashion": Setup((256, 128), 128, 5), "letter": Setup((64, 64), 64, 11)}
WORKLOADS = [*SETUPS, "fashion-accuracy"]
PEERS = ["scikit-learn", "torch"]

Fit = Callable[[Array, Array, int], Layers]

_WARM_UP_ROWS = 1024
EPOCH, _FIT = "run one more epoch", "fit"
_DROPOUTS = (0.0, 0.15, 0.3)
# Learning rates and epochs. Each stage starts from the best weights so far.
_STAGES = ((1e-3, 45), (1e-4, 20))


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    def measure(name: str, data: Dataset) -> Any:
        if name not in SETUPS:
            return in_fresh_process(partial(_choose_dropout, data))[0]
        measurements, absent = run_interleaved(
            f"networks/{name}", libraries(data, SETUPS[name]), runs
        )
        return (
            measurements,
            absent,
            {lib: _record(each, data) for lib, each in measurements.items()},
        )

    return by_workload(workloads, data_of, measure, _present, _first_use)


def data_of(workload: str) -> Dataset:
    data = load(workload.removesuffix("-accuracy"))
    return replace(data, X=data.X.astype(np.float32))


def _present(report: Report, results: dict[str, Any]) -> None:
    measurements, records = {}, {}
    for name, result in results.items():
        if name in SETUPS:
            measurements[name], absent, records[name] = result
            report.add_absent(name, absent)
        else:
            _add_accuracy(report, result)
    if measurements:
        report.add_ratios(EPOCH, measurements)
        report.add_ratios(_FIT, measurements)
        _add_quality(report, records)


def libraries(data: Dataset, setup: Setup) -> dict[str, Variants]:
    def variants(job: Callable[[Dataset, Setup, int], Outcome]) -> Variants:
        return {f"threads={count}": partial(job, data, setup, count) for count in thread_counts()}

    return {
        OURS: {"defaults": partial(_separatrix, data, setup)},
        "scikit-learn": variants(_scikit_learn),
        "PyTorch": variants(_pytorch),
    }


def _layers(model: Any) -> Layers:
    return list(zip(model.coefs_, model.intercepts_, strict=True))


def _estimator_fit(kind: Any, setup: Setup) -> Fit:
    def fit(X: Array, y: Array, epochs: int) -> Layers:
        options = {"batch_size": setup.batch, "n_iter_no_change": np.inf, "random_state": 0}
        return _layers(kind(setup.hidden, max_iter=epochs, **options).fit(X, y))

    return fit


# Each job imports its own library, so that a process holds no other.
def _separatrix(data: Dataset, setup: Setup) -> Outcome:
    from separatrix import MLPClassifier

    return _time(_estimator_fit(MLPClassifier, setup), data, setup)


def _scikit_learn(data: Dataset, setup: Setup, threads: int) -> Outcome:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from threadpoolctl import threadpool_limits

    with threadpool_limits(threads), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return _time(_estimator_fit(MLPClassifier, setup), data, setup)


def _pytorch(data: Dataset, setup: Setup, threads: int) -> Outcome:
    try:
        import torch
    except ImportError:
        raise Unavailable("it is not installed") from None
    torch.set_flush_denormal(True)  # Before its threads start, so that they inherit it.
    torch.set_num_threads(threads)

    def fit(X: Array, y: Array, epochs: int) -> Layers:
        torch.manual_seed(0)
        inputs, labels = torch.from_numpy(X), torch.from_numpy(y)
        widths = (X.shape[1], *setup.hidden, int(y.max()) + 1)
        linear = [torch.nn.Linear(*ends) for ends in pairwise(widths)]
        parts = [part for layer in linear for part in (layer, torch.nn.ReLU(inplace=True))]
        model = torch.nn.Sequential(*parts[:-1])
        optimiser = torch.optim.Adam(model.parameters(), fused=True)
        for _ in range(epochs):
            for rows in torch.randperm(len(X)).split(setup.batch):
                optimiser.zero_grad()
                scores = model(inputs.index_select(0, rows))
                torch.nn.functional.cross_entropy(scores, labels.index_select(0, rows)).backward()
                optimiser.step()
        return [(each.weight.detach().numpy().T, each.bias.detach().numpy()) for each in linear]

    return _time(fit, data, setup)


def _first_use() -> None:
    from separatrix import MLPClassifier

    X = np.random.default_rng(0).normal(size=(_WARM_UP_ROWS, 3)).astype(np.float32)
    MLPClassifier(max_iter=1).fit(X, X.argmax(axis=1))


def _time(fit: Fit, data: Dataset, setup: Setup) -> Outcome:
    fit(data.X[:_WARM_UP_ROWS], data.y[:_WARM_UP_ROWS], 1)
    _, short = timed(lambda: fit(data.X, data.y, 1))
    layers, whole = timed(lambda: fit(data.X, data.y, setup.epochs))
    return Outcome({EPOCH: (whole - short) / (setup.epochs - 1), _FIT: whole}, layers)


def _record(measurement: Measurement, data: Dataset) -> dict[str, Any]:
    timings = {phase: asdict(timing) for phase, timing in measurement.timings.items()}
    return {**timings, "test_accuracy": accuracy(measurement.model, data)}


def _add_quality(report: Report, records: dict[str, dict[str, dict[str, Any]]]) -> None:
    rows = [
        [
            name,
            library,
            record[EPOCH]["variant"],
            str(SETUPS[name].epochs),
            f"{100 * record['test_accuracy']:.2f}",
            f"{record[EPOCH]['peak_megabytes']:.0f}",
        ]
        for name, row in records.items()
        for library, record in row.items()
    ]
    report.data["workloads"] = records
    report.blocks += [
        "One more epoch is the difference between a whole fit and a fit of one epoch, over the"
        f" epochs between them. A whole fit of {OURS}'s includes its certificate.",
        table(["Workload", "Library", "Fitted with", "Epochs", "Test %", "Peak MB"], rows),
    ]


def _choose_dropout(data: Dataset) -> list[dict[str, Any]]:
    """Train at each dropout, and test the network without it and the best that has it."""
    from separatrix import MLPClassifier

    setup, models = SETUPS["fashion"], []
    for dropout in _DROPOUTS:
        model = MLPClassifier(setup.hidden, batch_size=setup.batch, dropout=dropout, random_state=0)
        # The same seed holds out the same tenth of the training rows in every fit.
        model.set_params(early_stopping=True, n_iter_no_change=np.inf, warm_start=True)
        for rate, epochs in _STAGES:
            model.set_params(learning_rate_init=rate, max_iter=epochs).fit(data.X, data.y)
        models.append(model)
    best = max(models[1:], key=lambda model: model.best_validation_score_)
    return [
        {
            "dropout": model.dropout,
            "best_epoch": int(np.argmax(model.validation_scores_)) + 1,
            "validation_accuracy": model.best_validation_score_,
            "test_accuracy": accuracy(_layers(model), data),
        }
        for model in (models[0], best)
    ]


def _add_accuracy(report: Report, results: list[dict[str, Any]]) -> None:
    rows = [
        [
            f"{result['dropout']:g}",
            str(result["best_epoch"]),
            *(f"{100 * result[f'{part}_accuracy']:.2f}" for part in ("validation", "test")),
        ]
        for result in results
    ]
    report.data["fashion-accuracy"] = results
    report.blocks += [
        f"Fashion-MNIST, layers of {SETUPS['fashion'].hidden} units. The dropout, among"
        f" {_DROPOUTS[1:]}, and the epoch are chosen on a tenth of the training rows.",
        table(["Dropout", "Best epoch", "Validation %", "Test %"], rows),
    ]
