"""The order of training: choose on some rows, score on others, and only then fit on all."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from separatrix._core.errors import DataError, NotSeparableError, SeparationError
from separatrix._core.types import Floats
from separatrix._models.class_names import classes_called
from separatrix._models.registry import offered
from separatrix._runtime.monitor import Monitor, monitored
from separatrix._tasks.classification.calibration import Calibration
from separatrix._training.candidate import Fitted
from separatrix._tasks.classification.evaluation import Outcome, Scores
from separatrix._training.schema import Examples
from separatrix._tasks.classification.task import Goal
from separatrix._training.importance import importance
from separatrix._training.request import Request
from separatrix._training.search import FOLDS, Choice, choose
from separatrix._training.splits import folds, generator, holdout
from separatrix._training.trials import Fold

METHODS = HOLDOUT, NESTED, TEST_TABLE = "holdout", "nested cross-validation", "test table"
HELD_OUT = 0.2
# Up to this many rows one split is too noisy, so every row is held out in turn.
_NESTED_UP_TO = 500
# With this many, held-out rows calibrate better than folds, whose models had fewer rows.
ROWS_TO_CALIBRATE = 1000


@dataclass(frozen=True)
class Result:
    choice: Choice
    fitted: Fitted
    calibration: Calibration
    method: str
    outcome: Scores | None  # on rows that took no part in the choice
    importance: dict[str, float]
    failure: str | None  # of a fit without the held-out rows, which leaves no outcome


@contextmanager
def rehearsal(failures: list[str]) -> Iterator[None]:
    """Keep quiet about a fit on a part of the rows, since what it finds may be false of them all.

    Classes may separate there and not in the table. The last fit says whatever holds of the table.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (DataError, NotSeparableError, SeparationError) as error:
        failures.append(str(error))


@dataclass(frozen=True)
class Procedure:
    request: Request
    goal: Goal
    seed: int
    verbose: bool
    clock: Monitor  # of the whole run

    def run(self, examples: Examples, test: Examples | None, share: float | None) -> Result:
        """Score on `test` if there is one, or else on a `share` of the examples."""
        method, parts = self._parts(examples, share) if test is None else (TEST_TABLE, [])
        nested = method == NESTED
        searched = [part.train for part in parts]
        if nested or not parts:
            searched.insert(0, examples)
        choices = self.choose(searched)
        choice, calibration = choices[0], choices[0].calibration
        outcomes: list[Outcome] = []
        falls: list[dict[str, float]] = []
        failures: list[str] = []

        def score(fitted: Fitted, calibration: Calibration, unseen: Examples) -> Floats:
            scores = fitted.scores(unseen.data, self.goal.n_classes)
            outcomes.append(Outcome.of(unseen, scores, calibration))
            if not self.clock.out_of_time():
                falls.append(importance(fitted, calibration, unseen, self.seed))
            return scores

        with rehearsal(failures):
            for k, (part, own) in enumerate(zip(parts, choices[nested:], strict=False)):
                fits_left = len(parts) - k + 1.5  # The last fit has more rows.
                fitted = self._fit(own, part.train, 1 / fits_left, self.verbose and not nested)
                scores = score(fitted, own.calibration, part.test)
                if not nested and len(scores) >= ROWS_TO_CALIBRATE:
                    calibration = self.goal.calibrate(scores, part.test)
        fitted = self._fit(choice, examples, 1.0, self.verbose)
        if test is not None:
            score(fitted, calibration, test)
        if failures:  # The folds that did fit are the easy ones, so they give no score.
            return Result(choice, fitted, calibration, method, None, {}, failures[0])
        outcome = Outcome.joined(outcomes) if outcomes else None
        return Result(choice, fitted, calibration, method, outcome, _ranked_means(falls), None)

    def _parts(self, examples: Examples, share: float | None) -> tuple[str, list[Fold]]:
        rng = generator(self.seed)
        # Five more searches would leave the real one little of a limited time.
        can_nest = share is None and examples.times is None and math.isinf(self.clock.seconds_left)
        can_nest &= not any(offered()[name].search.slow for name in self.request.families())
        if can_nest and len(examples) <= _NESTED_UP_TO:
            method, splits = NESTED, folds(examples, FOLDS, rng)
        else:
            method, splits = HOLDOUT, holdout(examples, HELD_OUT if share is None else share, rng)
        return method, [Fold(examples.take(train), examples.take(rest)) for train, rest in splits]

    def choose(self, searched: list[Examples]) -> list[Choice]:
        """The search gets half the time, and the two fits after it the rest."""
        seconds, share = max(self.clock.seconds_left, 0.0), 1 / len(searched)
        with monitored("Choosing a model", self.verbose, seconds / 2) as monitor:
            return [
                choose(self.request, rows, self.goal, self.seed, monitor, share, seconds / 4)
                for rows in searched
            ]

    def optional(self, share: float, verbose: bool) -> dict[str, Any]:
        """Return the settings of a fit that may take a `share` of the time that is left."""
        optional: dict[str, Any] = {"random_state": self.seed, "verbose": verbose}
        if math.isfinite(self.clock.seconds_left):
            optional["max_time"] = round(max(0.9 * share * self.clock.seconds_left, 0.1), 2)
        return optional

    def _fit(self, choice: Choice, examples: Examples, share: float, verbose: bool) -> Fitted:
        weights, optional = self.goal.fitting_weights(examples), self.optional(share, verbose)
        with classes_called(self.goal.classes):
            return choice.candidate.fit(examples.data, examples.codes, weights, optional)


def _ranked_means(parts: list[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for part in parts for name in part)
    means = {name: sum(part.get(name, 0.0) for part in parts) / len(parts) for name in names}
    return dict(sorted(means.items(), key=lambda item: -item[1]))
