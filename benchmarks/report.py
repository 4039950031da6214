"""What a suite hands back, and the Markdown that shows it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

from benchmarks.turns import OURS, Standing

_NOTHING = "-"


@dataclass
class Report:
    """A suite's results, twice: as Markdown paragraphs and tables, and as data for the JSON."""

    blocks: list[str] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # what, and why

    def markdown(self) -> str:
        skips = [f"- Skipped {what}: {why}." for what, why in self.skipped.items()]
        return "\n\n".join(filter(None, [*self.blocks, "\n".join(skips)]))

    def add_ratios(self, phase: str, workloads: Mapping[str, Mapping[str, Standing]]) -> None:
        """Add the seconds of `phase`, with the ratio of the fastest peer's to ours."""
        libraries = list(dict.fromkeys(name for row in workloads.values() for name in row))
        rows, ratios = [], {}
        for workload, standings in workloads.items():
            seconds = {name: each.timings[phase].seconds for name, each in standings.items()}
            if peers := [s for name, s in seconds.items() if name != OURS]:
                ratios[workload] = min(peers) / seconds[OURS]
            cells = [*map(seconds.get, libraries), ratios.get(workload)]
            rows.append([workload, *map(figure, cells)])
        mean = geometric_mean(ratios.values()) if ratios else None
        rows.append(["Geometric mean", *[""] * len(libraries), figure(mean)])
        self.blocks += [
            f"Seconds to {phase}. The ratio is the fastest peer's time over {OURS}'s.",
            table(["Workload", *libraries, "Ratio"], rows),
        ]
        self.data.setdefault("ratios", {})[phase] = {"workloads": ratios, "geometric_mean": mean}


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
