"""The search for a model and its settings, by successive halving (Jamieson and Talwalkar).

On each rung, a hill climb on every grid moves from its best settings so far to better neighbours.
Then the worse half of the grids are dropped, and the rest get more rows. Those that were scored on
the last rung's rows are then blended.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from separatrix._models.search import SearchSpace
from separatrix._runtime.monitor import Monitor
from separatrix._tables.examples import Examples, Fold
from separatrix._tasks.task import Task
from separatrix._training.blending import Blend, blend
from separatrix._training.candidate import Candidate
from separatrix._training.grids import Grid, Point, grids_for
from separatrix._training.request import Request
from separatrix._training.splits import Split, folds, generator, sample
from separatrix._training.trials import Trial, Trials, duplicate_rows

FOLDS = 5


class _Rung(NamedTuple):
    trained: int  # the most rows that a fold trains on
    tested: int  # folds are added until they test this many rows
    steps: int  # the most moves of a climb


_RUNGS = (_Rung(1200, 1500, 2), _Rung(4000, 2400, 2), _Rung(10_000, 2400, 2))


@dataclass(eq=False)
class SearchState:
    """How far the search of one grid has come."""

    grid: Grid
    point: Point
    best: Trial | None = None
    rung: int = 0
    tried: dict[Point, Trial] = field(default_factory=dict)  # on the present folds
    history: list[dict[str, Any]] = field(default_factory=list)  # each trial, as it is reported

    @property
    def space(self) -> SearchSpace:
        return self.grid.base.spec.search

    def untried(self, is_first_of_several: bool) -> list[Point]:
        points = self.grid.neighbours(self.point)
        if is_first_of_several and not self.space.convex:
            points = [self.point]  # A network is expensive to tune, so it must first last a rung.
        elif self.best is not None and self.best.at_chance and self.space.has_plateaus:
            points += self.grid.axis_sweeps(
                self.point
            )  # There is no slope to climb, so look further.
        return [point for point in dict.fromkeys(points) if point not in self.tried]

    def move(self, rung: int, least_gain: float) -> bool:
        """Go to the best point tried, and tell whether the gain makes another step worth while."""
        point = max(self.tried, key=lambda p: self.tried[p].selection_score)
        best, before = self.tried[point], self.tried[self.point]
        if best.error and self.best is not None:
            return False
        self.point, self.best, self.rung = point, best, rung
        # The others can no longer be the best, and with many classes their scores are large.
        self.tried = {p: replace(t, held_out=None) for p, t in self.tried.items()} | {point: best}
        return best.selection_score > before.selection_score + least_gain or best.at_chance

    def rank(self) -> tuple[bool, int, float]:
        """Sorts the best first. A score on more rows outranks any on fewer."""
        score = -math.inf if self.best is None else self.best.selection_score
        return score == -math.inf, -self.rung, -score


@dataclass(frozen=True)
class Choice:
    blend: Blend
    states: list[SearchState]  # the best first
    is_tested: bool  # If no fold scored it, the blend is neither tuned nor calibrated.

    def state_of(self, candidate: Candidate) -> SearchState:
        found = (s for s in self.states if s.best is not None and s.best.candidate is candidate)
        return next(found, self.states[0])


def choose(
    request: Request,
    examples: Examples,
    task: Task,
    seed: int,
    monitor: Monitor,
    share: float,
    seconds_to_fit: float = math.inf,
    n_folds: int = FOLDS,
) -> Choice:
    """Choose by these rows alone. `share` is this search's part of the progress bar.

    A candidate that is not expected to fit all the rows in `seconds_to_fit` gives way to one that
    is. If every trial fails, the fit on all rows will say why, or succeed.
    """
    rng = generator(seed)
    grids = grids_for(request, sample(examples, _RUNGS[1].trained, rng), task, len(examples))
    states = [SearchState(grid, grid.start) for grid in grids]
    splits = folds(examples, n_folds, rng)
    duplicates = 0 if examples.data.has_few_distinct_rows() else len(duplicate_rows(examples))
    average = task.for_average(examples.y) if request.averages else None
    # With nothing to choose, one rung is run, for the sake of calibration.
    rungs = _RUNGS if len(grids) > 1 or grids[0].axes else _RUNGS[1:2]
    waiting = [state for state in states if state.grid.base.adapts]
    remaining = [state for state in states if state not in waiting]
    trials, sizes = None, None
    for level, rung in enumerate(rungs):
        if splits and not monitor.out_of_time():
            parts, tested = _folds_for(rung, examples, splits, seed)
            # A small table has no more rows to give, and then earlier trials still count.
            is_new = sizes != [tuple(map(len, part)) for part in parts]
            if trials is None or is_new:
                trials = Trials(parts, tested, duplicates / len(examples), average, seed, monitor)
                sizes = [tuple(map(len, part)) for part in parts]
                for state in remaining:
                    state.tried = {}
            remaining += waiting if rung is rungs[-1] else []
            # Members of an average gain little from fine tuning.
            climb(remaining, trials, level, 1 if request.averages and not is_new else rung.steps)
            remaining = _better_half(remaining)
        monitor.advance(share / len(rungs))

    states = ranked(states, len(examples), seconds_to_fit)
    if (best := states[0].best) is None or best.held_out is None:
        grid = states[0].grid  # A log scale would need calibrating.
        candidate = replace(grid.at(states[0].point), task=grid.base.task)
        return Choice(Blend.of_one(candidate), states, False)
    finalists = [best]
    if request.averages:
        finalists = _finalists(states, best.held_out.examples, len(examples), seconds_to_fit)
    candidates = [trial.candidate for trial in finalists]
    scores = [trial.held_out.scores for trial in finalists if trial.held_out]
    most = request.members or len(finalists)
    return Choice(blend(candidates, scores, best.held_out.examples, task, most), states, True)


def _better_half(states: list[SearchState]) -> list[SearchState]:
    states = sorted(states, key=SearchState.rank)
    return [s for k, s in enumerate(states) if k < len(states) / 2 or s.space.auto_finalist]


def _finalists(
    states: list[SearchState], tested: Examples, rows: int, seconds: float
) -> list[Trial]:
    """Return the best trials that scored the rows `tested`, as many as can fit `rows` in time."""
    finalists: list[Trial] = []
    for trial in (state.best for state in states):
        is_comparable = trial and trial.held_out and trial.held_out.examples is tested
        if (
            trial
            and is_comparable
            and (not finalists or _estimated_fit_seconds(trial, rows) <= seconds)
        ):
            finalists.append(trial)
            seconds -= _estimated_fit_seconds(trial, rows)
    return finalists


def ranked(states: list[SearchState], rows: int, seconds_to_fit: float) -> list[SearchState]:
    """Put first the best that should fit `rows` in time, or else the quickest."""
    states = sorted(states, key=SearchState.rank)
    in_time = [
        state for state in states if _estimated_fit_seconds(state.best, rows) <= seconds_to_fit
    ]
    chosen = (
        in_time[0]
        if in_time
        else min(states, key=lambda state: _estimated_fit_seconds(state.best, rows))
    )
    return [chosen, *(state for state in states if state is not chosen)]


def _folds_for(
    rung: _Rung, examples: Examples, splits: list[Split], seed: int
) -> tuple[list[Fold], Examples]:
    rng, parts, tested = generator(seed), [], []
    for train, test in splits:
        if len(test) > 2 * rung.tested:
            test = np.sort(rng.choice(test, 2 * rung.tested, replace=False))
        parts.append(Fold(sample(examples.take(train), rung.trained, rng), examples.take(test)))
        tested.append(test)
        if sum(map(len, tested)) >= 0.95 * rung.tested:
            break
    return parts, examples.take(np.concatenate(tested))


def climb(states: list[SearchState], trials: Trials, rung: int, steps: int) -> None:
    """Move on all grids together, so that the threads have work to share."""
    is_first_of_several = rung == 0 and len(states) > 1
    for _ in range(steps):
        near = [(state, point) for state in states for point in state.untried(is_first_of_several)]
        # Present points go first, in case time runs out.
        near.sort(key=lambda pair: pair[1] != pair[0].point)
        results = trials.run([state.grid.at(point) for state, point in near])
        for (state, point), trial in zip(near, results, strict=True):
            state.tried[point] = trial
            state.history.append(trial.description())
        states = [state for state in states if state.move(rung, trials.resolution)]


def _estimated_fit_seconds(trial: Trial | None, rows: int) -> float:
    """Return the seconds that a fit on that many rows may take."""
    if trial is None or trial.error:
        return math.inf
    return float(trial.seconds * (rows / trial.rows) ** trial.candidate.spec.search.time_exponent)
