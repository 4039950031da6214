"""The search for a model and its settings, by successive halving (Jamieson and Talwalkar).

On each rung, a hill climb on every grid moves from its best settings so far to better neighbours.
Then the worse half of the grids are dropped, and the rest get more rows.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from separatrix._runtime.monitor import Monitor
from separatrix._tables.examples import Examples, Fold
from separatrix._tasks.task import Task
from separatrix._training.candidate import Candidate
from separatrix._training.grids import Grid, Point, grids_for
from separatrix._training.request import Request
from separatrix._training.splits import Split, folds, generator, sample
from separatrix._training.trials import OutOfFoldScores, Trial, Trials, duplicate_rows

FOLDS = 5


class _Rung(NamedTuple):
    trained: int  # the most rows that a fold trains on
    tested: int  # folds are added until they test this many rows
    steps: int  # the most moves of a climb


_RUNGS = (_Rung(1200, 1500, 2), _Rung(4000, 2400, 2), _Rung(10_000, 2400, 2))


@dataclass
class SearchState:
    """How far the search of one grid has come."""

    grid: Grid
    point: Point
    best: Trial | None = None
    rung: int = 0
    tried: dict[Point, Trial] = field(default_factory=dict)  # on the present folds
    history: list[dict[str, Any]] = field(default_factory=list)  # each trial, as it is reported

    def untried(self, is_first_of_several: bool) -> list[Point]:
        space = self.grid.base.spec.search
        points = self.grid.neighbours(self.point)
        if is_first_of_several and not space.convex:
            points = [self.point]  # A network is expensive to tune, so it must first last a rung.
        elif self.best is not None and self.best.at_chance and space.has_plateaus:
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
    states: list[SearchState]  # the chosen one first, and then the best

    @property
    def candidate(self) -> Candidate:
        return self.states[0].grid.at(self.states[0].point)

    @property
    def held_out(self) -> OutOfFoldScores | None:
        """None if no fold scored the candidate, which is then neither tuned nor calibrated."""
        best = self.states[0].best
        return None if best is None else best.held_out

    def calibrated_task(self) -> Task:
        found, task = self.held_out, self.candidate.task
        return task if found is None else task.calibrated(found.scores, found.examples)


def choose(
    request: Request,
    examples: Examples,
    task: Task,
    seed: int,
    monitor: Monitor,
    share: float,
    seconds_to_fit: float = math.inf,
) -> Choice:
    """Choose by these rows alone. `share` is this search's part of the progress bar.

    A candidate that is not expected to fit all the rows in `seconds_to_fit` gives way to one that
    is. If every trial fails, the fit on all rows will say why, or succeed.
    """
    rng = generator(seed)
    grids = grids_for(request, sample(examples, _RUNGS[1].trained, rng), task)
    remaining = states = [SearchState(grid, grid.start) for grid in grids]
    splits = folds(examples, FOLDS, rng)
    duplicates = 0 if examples.data.has_few_distinct_rows() else len(duplicate_rows(examples))
    # With nothing to choose, one rung is run, for the sake of calibration.
    rungs = _RUNGS if len(grids) > 1 or grids[0].axes else _RUNGS[1:2]
    trials, sizes = None, None
    for level, rung in enumerate(rungs):
        if splits and not monitor.out_of_time():
            parts, tested = _folds_for(rung, examples, splits, seed)
            # A small table has no more rows to give, and then earlier trials still count.
            if trials is None or sizes != [tuple(map(len, part)) for part in parts]:
                trials = Trials(parts, tested, duplicates / len(examples), seed, monitor)
                sizes = [tuple(map(len, part)) for part in parts]
                for state in remaining:
                    state.tried = {}
            climb(remaining, trials, level, rung.steps)
            remaining = sorted(remaining, key=SearchState.rank)[: math.ceil(len(remaining) / 2)]
        monitor.advance(share / len(rungs))
    return Choice(ranked(states, len(examples), seconds_to_fit))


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
