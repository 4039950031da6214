"""Cross-validation of candidates on one set of folds."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from separatrix._errors import ParameterError, SeparatrixError
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import parallel_map, single_threaded_blas, thread_count
from separatrix._types import Floats, Matrix
from separatrix._workflow.calibration import Calibration, class_scores
from separatrix._workflow.candidate import Candidate
from separatrix._workflow.evaluation import Outcome
from separatrix._workflow.examples import Examples
from separatrix._workflow.families import FAMILIES
from separatrix._workflow.splits import Split

# Accuracy moves in noisy steps. A little of the log loss steadies the choice, and breaks ties.
_SMOOTHING = 0.05


@dataclass(frozen=True)
class Trial:
    """A candidate's out-of-fold results, or the error that it met."""

    candidate: Candidate
    merit: float = -np.inf  # what the search maximises
    score: float | None = None
    scores: Floats | None = None
    error: SeparatrixError | None = None


class Trials:
    def __init__(
        self, examples: Examples, splits: list[Split], n_classes: int, seed: int, monitor: Monitor
    ) -> None:
        self._parts = [(examples.take(split.train), examples.take(split.test)) for split in splits]
        self.tested = examples.take(np.concatenate([split.test for split in splits]))
        self._n_classes, self._seed, self._monitor = n_classes, seed, monitor
        self._features: dict[str, list[tuple[Matrix, Matrix]]] = {}

    def run(self, candidates: Sequence[Candidate]) -> list[Trial]:
        """Try each candidate on every fold, one fit a thread."""
        count = len(self._parts)
        jobs = [(c, self._encoded(c), fold) for c in candidates for fold in range(count)]
        # A poor setting may well stop short. The final fit gives its own warnings.
        with single_threaded_blas(), warnings.catch_warnings(action="ignore"):
            results = parallel_map(lambda job: self._scores(*job), jobs, thread_count(None))
        return [
            self._judge(candidate, results[k * count : (k + 1) * count])
            for k, candidate in enumerate(candidates)
        ]

    def _encoded(self, candidate: Candidate) -> list[tuple[Matrix, Matrix]]:
        """Return each fold's features, by a recipe learnt from its training rows alone."""
        key = FAMILIES[candidate.model].scaling
        if key not in self._features:
            self._features[key] = []
            for train, test in self._parts:
                recipe = candidate.learn_recipe(train.data)
                self._features[key].append((recipe.encode(train.data), recipe.encode(test.data)))
        return self._features[key]

    def _scores(
        self, candidate: Candidate, features: list[tuple[Matrix, Matrix]], fold: int
    ) -> Floats | SeparatrixError:
        train, (X, X_test) = self._parts[fold][0], features[fold]
        limits = FAMILIES[candidate.model].trial_limits(len(train))
        optional = {"random_state": self._seed, "n_jobs": 1, **limits}
        try:
            return class_scores(candidate.fit_features(X, train, optional), X_test, self._n_classes)
        except ParameterError:
            raise
        except SeparatrixError as error:
            return error

    def _judge(self, candidate: Candidate, results: list[Floats | SeparatrixError]) -> Trial:
        parts = [result for result in results if not isinstance(result, SeparatrixError)]
        if len(parts) < len(results):
            return Trial(
                candidate, error=next(r for r in results if isinstance(r, SeparatrixError))
            )
        scores, tested = np.concatenate(parts), self.tested
        probabilities = Calibration.fit(scores, tested.codes, tested.weights).probabilities(scores)
        outcome = Outcome(tested.codes, tested.weights, scores.argmax(axis=1), probabilities)
        score = outcome.accuracy()
        return Trial(candidate, score - _SMOOTHING * outcome.log_loss(), score, scores)
