"""Libraries take turns, so that a machine whose speed drifts slows them all alike."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

from benchmarks import Unavailable
from benchmarks.process import in_fresh_process

OURS = "Separatrix"


class Outcome(NamedTuple):
    """What a job returns: seconds for each phase, and what the suite needs to judge quality."""

    seconds: dict[str, float]
    model: Any = None


Variants = Mapping[str, Callable[[], Outcome]]
_Runs = list[tuple[Outcome, float]]


@dataclass(frozen=True)
class Timing:
    """One phase of one library, in the variant that is fastest at that phase."""

    variant: str
    seconds: float  # the median of `runs`
    runs: list[float]
    tried: dict[str, float]  # every variant's first run
    peak_megabytes: float  # of the whole process, over all phases


@dataclass(frozen=True)
class Standing:
    """A library's timings by phase, and the model of the variant fastest at the first phase."""

    timings: dict[str, Timing]
    model: Any


def take_turns(
    title: str, libraries: Mapping[str, Variants], runs: int
) -> tuple[dict[str, Standing], dict[str, str]]:
    """Return each library's standing, and the reason for each peer that could not run.

    The first turn tries every variant; later turns repeat only the fastest at each phase, and
    leave out a peer that is so far behind another that no ratio can rest on it.
    """
    done: dict[str, dict[str, _Runs]] = {}
    skipped: dict[str, str] = {}

    def run(library: str, variant: str) -> tuple[Outcome, float]:
        outcome, peak = in_fresh_process(libraries[library][variant])
        times = ", ".join(f"{phase} {s:.3g} s" for phase, s in outcome.seconds.items())
        print(f"{title}: {library} ({variant}): {times}", file=sys.stderr)
        return outcome, peak

    for library, variants in libraries.items():
        try:
            done[library] = {variant: [run(library, variant)] for variant in variants}
        except Unavailable as reason:
            if library == OURS:
                raise
            skipped[library] = str(reason)
    contenders = {library: done[library] for library in done if not _far_behind(library, done)}
    for _ in range(runs - 1):
        for library, history in contenders.items():
            for variant in dict.fromkeys(_fastest(history).values()):
                history[variant].append(run(library, variant))
    return {library: _standing(history) for library, history in done.items()}, skipped


def _far_behind(library: str, done: dict[str, dict[str, _Runs]]) -> bool:
    best = {
        name: {phase: min(tried.values()) for phase, tried in _first_runs(history).items()}
        for name, history in done.items()
        if name != OURS
    }
    return library != OURS and all(
        seconds > max(3 * min(peer.get(phase, seconds) for peer in best.values()), 1.0)
        for phase, seconds in best[library].items()
    )


def _first_runs(history: dict[str, _Runs]) -> dict[str, dict[str, float]]:
    """Return the seconds of the first turn, by phase and then by variant."""
    phases: dict[str, dict[str, float]] = {}
    for variant, ((outcome, _), *_) in history.items():
        for phase, seconds in outcome.seconds.items():
            phases.setdefault(phase, {})[variant] = seconds
    return phases


def _fastest(history: dict[str, _Runs]) -> dict[str, str]:
    return {
        phase: min(tried, key=tried.__getitem__) for phase, tried in _first_runs(history).items()
    }


def _standing(history: dict[str, _Runs]) -> Standing:
    tried, fastest, timings = _first_runs(history), _fastest(history), {}
    for phase, variant in fastest.items():
        times = [outcome.seconds[phase] for outcome, _ in history[variant]]
        peak = max(peak for _, peak in history[variant])
        timings[phase] = Timing(variant, median(times), times, tried[phase], peak)
    last_outcome, _ = history[next(iter(fastest.values()))][-1]
    return Standing(timings, last_outcome.model)
