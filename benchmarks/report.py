"""What a suite hands back, and the Markdown that shows it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any, TypeVar

from benchmarks import Unavailable
from benchmarks.rounds import OURS, Measurement, Timing
from benchmarks.timing import compiled

Inputs = TypeVar("Inputs")
Result = TypeVar("Result")

_NOTHING = "-"
_MARKS = {"†": "is one run", ">": "is a lower bound: the peer was stopped"}


@dataclass
class Report:
    """A suite's results, twice: as Markdown paragraphs and tables, and as data for the JSON."""

    blocks: list[str] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # what, and why

    def markdown(self) -> str:
        skips = [f"- Skipped {what}: {why}." for what, why in self.skipped.items()]
        return "\n\n".join(filter(None, [*self.blocks, "\n".join(skips)]))

    def add_ratios(self, phase: str, workloads: Mapping[str, Mapping[str, Measurement]]) -> None:
        """Add the seconds of `phase`, with the ratio of the fastest peer's to ours."""
        libraries = list(dict.fromkeys(name for row in workloads.values() for name in row))
        rows, ratios, bounds = [], {}, []
        for workload, measurements in workloads.items():
            times = {n: s.timings[phase] for n, s in measurements.items() if phase in s.timings}
            if peers := [timing for name, timing in times.items() if name != OURS]:
                fastest = min(peers, key=lambda timing: timing.seconds)
                ratios[workload] = fastest.seconds / times[OURS].seconds
                bounds += [workload] * fastest.stopped
            ratio = "> " * (workload in bounds) + figure(ratios.get(workload))
            rows.append([workload, *(marked(times.get(name)) for name in libraries), ratio])
        mean = geometric_mean(ratios.values()) if ratios else None
        rows.append(["Geometric mean", *[""] * len(libraries), "> " * bool(bounds) + figure(mean)])
        body = table(["Workload", *libraries, "Ratio"], rows)
        key = "".join(f" {mark} {meaning}." for mark, meaning in _MARKS.items() if mark in body)
        self.blocks += [
            f"Seconds to {phase}. The ratio is the fastest peer's time over {OURS}'s.{key}",
            body,
        ]
        summary = {"workloads": ratios, "geometric_mean": mean, "lower_bounds": bounds}
        self.data.setdefault("ratios", {})[phase] = summary

    def add_absent(self, workload: str, peers: Mapping[str, str]) -> None:
        """Note the peers that could not run `workload`, each with its reason."""
        self.skipped |= {f"{peer} on {workload}": reason for peer, reason in peers.items()}


def by_workload(
    workloads: Iterable[str],
    prepare: Callable[[str], Inputs],
    measure: Callable[[str, Inputs], Result],
    present: Callable[[Report, dict[str, Result]], None],
    first_use: Callable[[], object] | None = None,
) -> Iterator[Report]:
    """Yield the report so far after each workload, skipping those that are `Unavailable`.

    `first_use` is compiled into an empty cache, and timed, before the first measurement.
    """
    results: dict[str, Result] = {}
    skipped, compilation = {}, None
    with ExitStack() as cache:
        for name in workloads:
            try:
                inputs = prepare(name)
                if first_use and compilation is None:
                    compilation = cache.enter_context(compiled(first_use))
                results[name] = measure(name, inputs)
            except Unavailable as reason:
                skipped[name] = str(reason)
            report = Report(skipped=dict(skipped))
            if compilation is not None:
                report.data["compilation_seconds"] = compilation
                report.blocks.append(
                    f"Compilation, once, from an empty cache: {figure(compilation)} s."
                )
            if results:
                present(report, dict(results))
            yield report


def marked(timing: Timing | None) -> str:
    """Write a time, with a mark if it is a lower bound or one run."""
    if timing is None:
        return _NOTHING
    if timing.stopped:
        return f"> {figure(timing.seconds)}"
    return figure(timing.seconds) + " †" * (len(timing.runs) == 1)


def figure(value: float | None) -> str:
    """Write a time or a ratio to three significant digits."""
    if value is None:
        return _NOTHING
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table, padded so that it also reads well in a terminal."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
