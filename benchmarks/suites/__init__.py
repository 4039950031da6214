"""The list of suites, and the choice of workloads by name."""

from collections.abc import Collection, Iterator, Sequence
from importlib import import_module
from typing import Protocol, cast

from benchmarks.report import Report

# Each is a module of this package.
SUITES = [
    "svm",
    "svm_large",
    "svm_sparse",
    "svm_classes",
    "svm_cores",
    "svm_kernels",
    "svm_league",
    "svr",
    "nystrom",
    "tuning",
    "logistic",
    "glm",
    "least_squares",
    "linear_svm",
    "networks",
    "boltzmann",
    "small",
    "growth",
    "memory",
    "startup",
    "serving",
    "peak",
    "cluster",
    "league",
    "images",
    "explanations",
    "reading",
]


class Suite(Protocol):
    """What a suite's module defines. It may add `EXTRAS`: workloads that run only when named."""

    WORKLOADS: Collection[str]
    PEERS: Collection[str]  # distributions whose versions are recorded

    def run(self, workloads: Sequence[str], runs: int) -> Iterator[Report]:
        """Yield the report so far after each workload."""


def suite(name: str) -> Suite:
    return cast("Suite", import_module(f"{__name__}.{name}"))


def select(names: Sequence[str]) -> dict[str, list[str]]:
    """Return the workloads that `names` pick, by suite. No names pick them all."""
    chosen: dict[str, list[str]] = {}
    known: set[str] = set()
    for name in SUITES:
        for workload in suite(name).WORKLOADS:
            aliases = {name, workload, f"{name}/{workload}"}
            known |= aliases
            if not names or aliases.intersection(names):
                chosen.setdefault(name, []).append(workload)
        for workload in getattr(suite(name), "EXTRAS", ()):
            if aliases := {workload, f"{name}/{workload}"}.intersection(names):
                known |= aliases
                chosen.setdefault(name, []).append(workload)
    if unknown := [name for name in names if name not in known]:
        raise LookupError(f"no suite or workload is called {unknown[0]!r}; --help lists them")
    return chosen
