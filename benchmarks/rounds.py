"""Time the libraries in interleaved rounds, so that a drift in machine speed hits all alike."""

import math
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from benchmarks import Unavailable
from benchmarks.process import in_fresh_process, in_warm_process

OURS = "Separatrix"
MAX_SLOWDOWN = 2  # A peer that takes this many times as long as another is not the faster one.
LONG_RUN = 20.0  # seconds; the suites with the slowest peers do not repeat such a run

with_peers = ContextVar("with_peers", default=True)


class Outcome(NamedTuple):
    """What a job returns: seconds for each phase, and what the suite needs to judge quality."""

    seconds: dict[str, float]
    model: Any = None
    stopped: str | None = None  # the phase, if any, whose seconds are only a lower bound


class BestTimes(NamedTuple):
    """The best first runs so far, by phase."""

    ours: Mapping[str, float]
    own: Mapping[str, float]  # of the same library; empty in later rounds
    others: Mapping[str, float]  # of the other peers


class Stoppable(NamedTuple):
    """A job that is given the best times so far, so that it can stop once it is too slow."""

    job: Callable[[BestTimes], Outcome]


Variants = Mapping[str, Callable[[], Outcome] | Stoppable]
_History = dict[str, list[tuple[Outcome, float]]]  # each variant's runs, with their peak memory


@dataclass(frozen=True)
class Timing:
    """One phase of one library, in the variant that is fastest at that phase."""

    variant: str
    seconds: float  # the median of `runs`
    runs: list[float]
    tried: dict[str, float]  # every variant's first run, or the time at which it was stopped
    peak_megabytes: float  # of the whole process, over all phases
    stopped: bool = False  # whether `seconds` is only a lower bound


@dataclass(frozen=True)
class Measurement:
    """A library's timings by phase, and its model: of the fastest variant that gave one."""

    timings: dict[str, Timing]
    model: Any


def run_interleaved(
    title: str,
    libraries: Mapping[str, Variants],
    runs: int,
    *,
    once_above: float = math.inf,
    forked: bool = False,
) -> tuple[dict[str, Measurement], dict[str, str]]:
    """Return each library's measurement, and the reason for each peer that could not run.

    The first round tries every variant. Later rounds repeat only the fastest at each phase, and
    leave out a peer's if it was stopped, was far slower than another, or took over `once_above`.
    """
    done: dict[str, _History] = {}
    skipped: dict[str, str] = {}

    def run(library: str, variant: str) -> None:
        job, history = libraries[library][variant], done.setdefault(library, {})
        if isinstance(job, Stoppable):
            own = {} if variant in history else _best(history)
            job = partial(
                job.job, BestTimes(_best(done[OURS]), own, _best_of_others(library, done))
            )
        start = in_warm_process if library == OURS else in_fresh_process
        outcome, peak = start(job, forked=forked)
        history.setdefault(variant, []).append((outcome, peak))
        times = ", ".join(f"{phase} {s:.3g} s" for phase, s in outcome.seconds.items())
        note = ", stopped" * bool(outcome.stopped)
        print(f"{title}: {library} ({variant}): {times}{note}", file=sys.stderr)

    for library, variants in libraries.items():
        try:
            for variant in variants if with_peers.get() or library.startswith(OURS) else ():
                run(library, variant)
        except Unavailable as reason:
            if library == OURS:
                raise
            skipped[library] = str(reason)
            del done[library]
    repeats = [(name, variant) for name in done for variant in _repeats(name, done, once_above)]
    for library, variant in repeats * (runs - 1):
        run(library, variant)
    return {library: _measurement(history) for library, history in done.items()}, skipped


def _repeats(library: str, done: dict[str, _History], once_above: float) -> list[str]:
    """Return the variants of `library` on which a ratio may rest, and that are worth repeating."""
    history, others, variants = done[library], _best_of_others(library, done), []
    for phase, variant in _fastest(history).items():
        first, _ = history[variant][0]
        most = min(MAX_SLOWDOWN * others.get(phase, math.inf), once_above)
        if library == OURS or (first.stopped != phase and first.seconds[phase] <= most):
            variants.append(variant)
    return list(dict.fromkeys(variants))


def _best_of_others(library: str, done: dict[str, _History]) -> dict[str, float]:
    return _best(*(history for name, history in done.items() if name not in (OURS, library)))


def _best(*histories: _History) -> dict[str, float]:
    """Return the least seconds in which a first run finished each phase."""
    best: dict[str, float] = {}
    for (first, _), *_ in (runs for history in histories for runs in history.values()):
        for phase in first.seconds.keys() - {first.stopped}:
            best[phase] = min(first.seconds[phase], best.get(phase, math.inf))
    return best


def _first_runs(history: _History) -> dict[str, dict[str, float]]:
    """Return the seconds of the first round, by phase and then by variant."""
    phases: dict[str, dict[str, float]] = {}
    for variant, ((outcome, _), *_) in history.items():
        for phase, seconds in outcome.seconds.items():
            phases.setdefault(phase, {})[variant] = seconds
    return phases


def _fastest(history: _History) -> dict[str, str]:
    return {
        phase: min(tried, key=tried.__getitem__) for phase, tried in _first_runs(history).items()
    }


def _measurement(history: _History) -> Measurement:
    tried, timings = _first_runs(history), {}
    for phase, variant in _fastest(history).items():
        outcomes, peaks = zip(*history[variant], strict=True)
        times = [outcome.seconds[phase] for outcome in outcomes if phase in outcome.seconds]
        stopped = any(outcome.stopped == phase for outcome in outcomes)
        timings[phase] = Timing(variant, median(times), times, tried[phase], max(peaks), stopped)
    first_phase = next(iter(tried.values()))
    ranked = sorted(first_phase, key=first_phase.__getitem__)
    models = (outcome.model for variant in ranked for outcome, _ in reversed(history[variant]))
    return Measurement(timings, next((model for model in models if model is not None), None))
