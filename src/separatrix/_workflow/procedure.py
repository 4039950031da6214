"""The order of training: choose on some rows, score on others, and only then fit on all."""

import math
from dataclasses import dataclass
from typing import Any

from separatrix._estimators.class_names import classes_called
from separatrix._runtime.monitor import Monitor, monitored
from separatrix._workflow.calibration import Calibration
from separatrix._workflow.candidate import Fitted
from separatrix._workflow.entrants import Request
from separatrix._workflow.evaluation import Outcome, Scores
from separatrix._workflow.examples import Examples
from separatrix._workflow.families import FAMILIES
from separatrix._workflow.goal import Goal
from separatrix._workflow.importance import importance
from separatrix._workflow.search import FOLDS, Choice, choose
from separatrix._workflow.splits import folds, generator, holdout
from separatrix._workflow.trials import Fold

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


@dataclass(frozen=True)
class Procedure:
    request: Request
    goal: Goal
    seed: int
    verbose: bool
    clock: Monitor  # of the whole run

    def run(self, examples: Examples, test: Examples | None, share: float | None) -> Result:
        """Score on `test` if there is one, or else on a `share` of the examples."""
        method, parts = self._parts(examples, test, share)
        nested = method == "nested cross-validation"
        searched = [part.train for part in parts]
        if nested or not parts:
            searched.insert(0, examples)
        choices = self.choose(searched)
        choice, fitted = choices[0], None
        calibration, outcomes, falls = choice.calibration, [], []
        for k, (part, own) in enumerate(zip(parts, choices[nested:], strict=False)):
            fits_left = len(parts) - k + 1.5 * (test is None)
            fitted = self._fit(own, part.train, 1 / fits_left, self.verbose and not nested)
            scores = fitted.scores(part.test.data, self.goal.n_classes)
            outcomes.append(Outcome.of(part.test, scores, own.calibration))
            if not self.clock.out_of_time():
                falls.append(importance(fitted, own.calibration, part.test, self.seed))
            if method == "holdout" and len(scores) >= ROWS_TO_CALIBRATE:
                calibration = self.goal.calibrate(scores, part.test)
        if test is None or fitted is None:
            fitted = self._fit(choice, examples, 1.0, self.verbose)
        outcome = Outcome.joined(outcomes) if outcomes else None
        return Result(choice, fitted, calibration, method, outcome, _ranked_means(falls))

    def _parts(
        self, examples: Examples, test: Examples | None, share: float | None
    ) -> tuple[str, list[Fold]]:
        if test is not None:
            return "test table", [Fold(examples, test)]
        rng = generator(self.seed)
        # Five more searches would leave the real one little of a limited time.
        can_nest = share is None and examples.times is None and math.isinf(self.clock.seconds_left)
        can_nest &= not any(FAMILIES[name].slow for name in self.request.families())
        if can_nest and len(examples) <= _NESTED_UP_TO:
            method, splits = "nested cross-validation", folds(examples, FOLDS, rng)
        else:
            method, splits = (
                "holdout",
                holdout(examples, HELD_OUT if share is None else share, rng),
            )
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
