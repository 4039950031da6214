"""The search for a model and its settings, by successive halving.

On each rung, every entrant climbs from its best settings so far to better neighbours, so its grid
grows wherever the best point lies on the edge. Then the worse half leave, and the rest get
more rows.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from separatrix._models.registry import offered
from separatrix._runtime.monitor import Monitor
from separatrix._tasks.classification.calibration import Calibration
from separatrix._training.candidate import Candidate
from separatrix._training.grids import Entrant, Point, line_up
from separatrix._training.schema import Examples
from separatrix._tasks.classification.task import Goal
from separatrix._training.request import Request
from separatrix._training.splits import Split, folds, generator, sample
from separatrix._training.trials import Fold, Trial, Trials, repeated_rows

FOLDS = 5


class _Rung(NamedTuple):
    trained: int  # the most rows that a fold trains on
    tested: int  # folds are added until they test this many rows
    steps: int  # the most moves of a climb


_RUNGS = (_Rung(1200, 1500, 2), _Rung(4000, 2400, 2), _Rung(10_000, 2400, 2))


@dataclass
class Runner:
    """An entrant's progress."""

    entrant: Entrant
    point: Point
    best: Trial | None = None
    rung: int = 0
    tried: dict[Point, Trial] = field(default_factory=dict)  # on the present folds
    history: list[Trial] = field(default_factory=list)

    def untried(self, on_probation: bool) -> list[Point]:
        if on_probation and not offered()[self.entrant.base.model].search.convex:
            # A network is dear to tune, so it must first last a rung as it is.
            return [self.point] * (self.point not in self.tried)
        points = self.entrant.around(self.point)
        # Where nothing has been learnt there is no slope to climb, so look far as well as near.
        if (
            self.best is not None
            and self.best.blind
            and offered()[self.entrant.base.model].search.has_plateaus
        ):
            points += self.entrant.across(self.point)
        return [point for point in dict.fromkeys(points) if point not in self.tried]

    def standing(self) -> tuple[bool, int, float]:
        """Sorts the best first. A score on more rows outranks any on fewer."""
        merit = -math.inf if self.best is None else self.best.merit
        return merit == -math.inf, -self.rung, -merit


@dataclass(frozen=True)
class Choice:
    candidate: Candidate
    calibration: Calibration
    runners: list[Runner]  # best first

    @property
    def is_tested(self) -> bool:
        """Whether any fold scored the winner. If none did, it is neither tuned nor calibrated."""
        best = self.runners[0].best
        return best is not None and best.error is None


def choose(
    request: Request,
    examples: Examples,
    goal: Goal,
    seed: int,
    monitor: Monitor,
    share: float,
    seconds_to_fit: float = math.inf,
) -> Choice:
    """Choose by these rows alone. `share` is this search's part of the progress bar.

    A winner that is not expected to fit all the rows in `seconds_to_fit` gives way to one that is.
    """
    rng = generator(seed)
    entrants = line_up(request, sample(examples, _RUNGS[1].trained, rng).data)
    alive = runners = [Runner(entrant, entrant.start) for entrant in entrants]
    splits = folds(examples, FOLDS, rng)
    repeats = 0.0 if examples.data.is_coarse() else len(repeated_rows(examples)) / len(examples)
    # With nothing to choose, one rung is run, for the sake of calibration.
    rungs = _RUNGS if len(entrants) > 1 or entrants[0].axes else _RUNGS[1:2]
    trials, sizes = None, None
    for level, rung in enumerate(rungs):
        if splits and not monitor.out_of_time():
            parts = _folds_for(rung, examples, splits, seed)
            # A small table has no more rows to give, and then earlier trials still count.
            if trials is None or sizes != [tuple(map(len, part)) for part in parts.folds]:
                trials = Trials(*parts, repeats, goal, seed, monitor)
                sizes = [tuple(map(len, part)) for part in parts.folds]
                for runner in alive:
                    runner.tried = {}
            _climb(alive, trials, level, rung.steps)
            alive = sorted(alive, key=Runner.standing)[: math.ceil(len(alive) / 2)]
        monitor.advance(share / len(rungs))

    runners = sorted(runners, key=Runner.standing)
    winner = next((r for r in runners if _forecast(r.best, len(examples)) <= seconds_to_fit), None)
    winner = winner or min(runners, key=lambda r: _forecast(r.best, len(examples)))
    # If every trial failed, the fit on all rows will say why, or succeed.
    calibration = winner.best and winner.best.calibration
    runners = [winner, *(runner for runner in runners if runner is not winner)]
    return Choice(winner.entrant.at(winner.point), calibration or goal.uncalibrated(), runners)


class _Parts(NamedTuple):
    folds: list[Fold]
    tested: Examples


def _folds_for(rung: _Rung, examples: Examples, splits: list[Split], seed: int) -> _Parts:
    rng, parts, tested = generator(seed), [], []
    for train, test in splits:
        if len(test) > 2 * rung.tested:
            test = np.sort(rng.choice(test, 2 * rung.tested, replace=False))
        parts.append(Fold(sample(examples.take(train), rung.trained, rng), examples.take(test)))
        tested.append(test)
        if sum(map(len, tested)) >= 0.95 * rung.tested:
            break
    return _Parts(parts, examples.take(np.concatenate(tested)))


def _climb(runners: list[Runner], trials: Trials, rung: int, steps: int) -> None:
    """Move all runners together, so that the threads have work to share."""
    on_probation = rung == 0 and len(runners) > 1
    for _ in range(steps):
        near = [(runner, point) for runner in runners for point in runner.untried(on_probation)]
        # Present points go first, in case time runs out.
        near.sort(key=lambda pair: pair[1] != pair[0].point)
        results = trials.run([runner.entrant.at(point) for runner, point in near])
        for (runner, point), trial in zip(near, results, strict=True):
            runner.tried[point] = trial
            runner.history.append(trial)
        runners = [runner for runner in runners if _move(runner, rung, trials.resolution)]


def _move(runner: Runner, rung: int, least_gain: float) -> bool:
    """Go to the best point tried, and tell whether the gain makes another step worth while."""
    point = max(runner.tried, key=lambda p: runner.tried[p].merit)
    best, before = runner.tried[point], runner.tried[runner.point]
    if best.error and runner.best is not None:
        return False
    runner.point, runner.best, runner.rung = point, best, rung
    return best.merit > before.merit + least_gain or best.blind


def _forecast(trial: Trial | None, rows: int) -> float:
    """Return the seconds that a fit on that many rows may take."""
    if trial is None or trial.error:
        return math.inf
    return float(
        trial.seconds * (rows / trial.rows) ** offered()[trial.candidate.model].search.time_exponent
    )
