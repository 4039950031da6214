"""Cross-validation of candidates on one set of folds."""

import copy
import time
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import sparse

from separatrix._core.errors import ParameterError, SeparatrixError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.class_names import classes_called
from separatrix._models.pipeline.model import as_fitted
from separatrix._models.registry import offered
from separatrix._runtime.cluster.connection import current_client
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import parallel_map, single_threaded_blas, thread_count
from separatrix._tables.preprocessor import Preprocessor
from separatrix._tasks.classification.calibration import Calibration, class_scores, with_all_classes
from separatrix._training.candidate import Candidate
from separatrix._tasks.classification.evaluation import Outcome
from separatrix._training.schema import Examples
from separatrix._tasks.classification.task import Goal

_OUT_OF_TIME = "--max-time came first."


@dataclass(frozen=True)
class Trial:
    """A candidate's out-of-fold results, or why it has none."""

    candidate: Candidate
    rows: int  # that each fold trained on
    merit: float = -np.inf  # what the search maximises
    score: float | None = None
    calibration: Calibration | None = None
    seconds: float = 0.0  # for one fold
    blind: bool = False  # whether it is hardly better than a guess
    error: str | None = None

    def description(self) -> dict[str, Any]:
        found = {"score": self.score, "rows": self.rows, "error": self.error}
        return {**self.candidate.description(), **found}


class Fold(NamedTuple):
    train: Examples
    test: Examples


class _Result(NamedTuple):
    scores: Floats | None
    seconds: float = 0.0
    recall: float = 0.0  # the accuracy on training rows that have a twin
    error: str | None = None


def _warm_key(candidate: Candidate, fold: int) -> Hashable:
    return candidate.model, candidate.preprocessing, candidate.basis, fold


def _path_key(candidate: Candidate) -> Hashable:
    """Return what SVMs share if they can be solved one C after another, or else None."""
    path = offered()[candidate.model].search.path
    if path is None or not path.applies(candidate.params):
        return None
    others = sorted(item for item in candidate.params.items() if item[0] != path.parameter)
    return candidate.model, candidate.preprocessing, repr(others)


def repeated_rows(examples: Examples) -> Ints:
    twins = examples.data.twins()
    return np.flatnonzero(np.bincount(twins)[twins] > 1)


class Trials:
    def __init__(
        self,
        folds: list[Fold],
        tested: Examples,
        repeats: float,
        goal: Goal,
        seed: int,
        monitor: Monitor,
    ) -> None:
        """`tested` is the folds' test rows, in order; `repeats`, the share of rows with a twin.

        The folds keep twins together, so they score new rows alone. But where rows repeat, so will
        some future ones, and a model that remembers them is worth more. That counts for a few
        standard errors at most, since the repeats may be an accident of the export.
        """
        self._echo_weight = min(repeats, 4 / np.sqrt(len(tested))) if repeats > 0.05 else 0.0
        self._echoes = repeated_rows(folds[0].train)[: 300 if self._echo_weight else 0]
        self.resolution = 1 / len(tested)  # the worth of one more row right
        self._folds, self._tested = folds, tested
        self._goal, self._seed, self._monitor = goal, seed, monitor
        self._features: dict[Hashable, tuple[Matrix, Matrix]] = {}
        self._warm: dict[Hashable, Any] = {}

    def run(self, candidates: Sequence[Candidate]) -> list[Trial]:
        """Try each candidate on every fold, one fit a thread, or a worker if there is a cluster.

        Candidates that start from each other's solutions form a chain, which one thread takes in
        order, so that the results do not depend on the threads.
        """
        chains: dict[Hashable, list[int]] = {}
        for k, c in enumerate(candidates):
            key = (
                (c.model, c.preprocessing, c.basis)
                if offered()[c.model].search.warm_start
                else _path_key(c) or k
            )
            chains.setdefault(key, []).append(k)
        count = len(self._folds)
        results: dict[tuple[int, int], _Result] = {}

        def work(job: tuple[list[int], int]) -> None:
            chain, fold = job
            tried = self._try_all([candidates[k] for k in chain], fold)
            results.update(((k, fold), result) for k, result in zip(chain, tried, strict=True))

        jobs = [(chain, fold) for chain in chains.values() for fold in range(count)]
        # A poor setting may well stop short. The final fit gives its own warnings.
        with single_threaded_blas(), warnings.catch_warnings(action="ignore"):
            if current_client() is None:
                parallel_map(work, jobs, thread_count(None), self._monitor.cancel)
            else:
                results = self._on_workers(candidates, jobs)
            return [
                self._judge(candidate, [results[k, fold] for fold in range(count)])
                for k, candidate in enumerate(candidates)
            ]

    def _on_workers(
        self, candidates: Sequence[Candidate], jobs: list[tuple[list[int], int]]
    ) -> dict[tuple[int, int], _Result]:
        """Send each job with its own fold and warm start alone, and take the start back."""
        end, calls = time.time() + self._monitor.seconds_left, []
        for chain, fold in jobs:
            part, key = copy.copy(self), _warm_key(candidates[chain[0]], fold)
            del part._monitor, part._tested
            part._features, part._folds = {}, [self._folds[fold]] * (fold + 1)
            part._warm = {key: self._warm[key]} if key in self._warm else {}
            calls.append(joblib.delayed(part._try_chain)([candidates[k] for k in chain], fold, end))
        with joblib.parallel_config(backend="dask"):
            found = joblib.Parallel(n_jobs=-1, batch_size=1)(calls)
        results: dict[tuple[int, int], _Result] = {}
        for (chain, fold), (tried, warm) in zip(jobs, found, strict=True):
            results |= {(k, fold): result for k, result in zip(chain, tried, strict=True)}
            self._warm |= warm
        return results

    def _try_chain(
        self, chain: list[Candidate], fold: int, end: float
    ) -> tuple[list[_Result], dict[Hashable, Any]]:
        self._monitor = Monitor(end - time.time())
        with single_threaded_blas(), warnings.catch_warnings(action="ignore"):
            return self._try_all(chain, fold), self._warm

    def _try_all(self, chain: list[Candidate], fold: int) -> list[_Result]:
        groups = [chain] if _path_key(chain[0]) else [[candidate] for candidate in chain]
        return [result for group in groups for result in self._try(group, fold)]

    def _try(self, group: list[Candidate], fold: int) -> list[_Result]:
        """Try one candidate, or several that lie on one path."""
        if self._monitor.out_of_time():
            return [_Result(None, error=_OUT_OF_TIME)] * len(group)
        first, train = group[0], self._folds[fold].train
        family, left = offered()[first.model], max(self._monitor.seconds_left, 1e-3)
        optional = {"random_state": self._seed, "n_jobs": 1, "max_time": left}
        try:
            X, X_test = self._encoded(first, fold)
            estimator = family.build(
                first.params, {**optional, **family.search.trial_limits(len(train))}
            )
            # The rows that have a twin are scored after the test rows.
            echoes, tested = self._echoes[: None if fold == 0 else 0], X_test.shape[0]
            if len(echoes):
                X_test = (sparse.vstack if sparse.issparse(X) else np.vstack)([X_test, X[echoes]])
            training = X, train.codes, self._goal.fitting_weights(train)
            start = time.perf_counter()
            with self._monitor.overseeing(), classes_called(self._goal.classes):
                found = self._scores(group, fold, estimator, training, X_test)
            seconds = time.perf_counter() - start
        except ParameterError:
            raise
        except (SeparatrixError, ArithmeticError, MemoryError, np.linalg.LinAlgError) as error:
            return [_Result(None, error=str(error) or type(error).__name__)] * len(group)
        recalled = (scores[tested:].argmax(axis=1) == train.codes[echoes] for scores in found)
        return [
            _Result(scores[:tested], seconds, right.sum() / max(len(echoes), 1))
            for scores, right in zip(found, recalled, strict=True)
        ]

    def _scores(
        self,
        group: list[Candidate],
        fold: int,
        estimator: Any,
        training: tuple[Matrix, Ints, Floats],
        X_test: Matrix,
    ) -> list[Floats]:
        first, n_classes = group[0], self._goal.n_classes
        if _path_key(first) and (path := offered()[first.model].search.path):
            values = sorted({candidate.params[path.parameter] for candidate in group})
            found, classes = path.scores(estimator, values, training, X_test)
            own = (found[values.index(candidate.params[path.parameter])] for candidate in group)
            return [with_all_classes(scores, classes, n_classes) for scores in own]
        if offered()[first.model].search.warm_start:
            params = {**estimator.get_params(), "warm_start": True}
            estimator = self._warm.setdefault(_warm_key(first, fold), estimator).set_params(
                **params
            )
        estimator.fit(*training[:2], sample_weight=training[2])
        return [class_scores(as_fitted(estimator), X_test, n_classes)]

    def _encoded(self, candidate: Candidate, fold: int) -> tuple[Matrix, Matrix]:
        """Return a fold's features. The preprocessor and basis see its training rows alone."""
        preprocessing, basis = candidate.preprocessing, candidate.basis
        if (preprocessing, fold) not in self._features:
            train, test = self._folds[fold]
            preprocessor = Preprocessor.fit(train.data, preprocessing)
            self._features[preprocessing, fold] = (
                preprocessor.transform(train.data),
                preprocessor.transform(test.data),
            )
        X, X_test = self._features[preprocessing, fold]
        if basis is None:
            return X, X_test
        # These are large and quick to make, so they are not kept.
        transformer = basis.fit(X, self._seed)
        return transformer.transform(X), transformer.transform(X_test)

    def _judge(self, candidate: Candidate, results: list[_Result]) -> Trial:
        rows = max(len(fold.train) for fold in self._folds)
        parts = [result.scores for result in results if result.scores is not None]
        if len(parts) < len(results):
            return Trial(candidate, rows, error=next(r.error for r in results if r.error))
        scores = np.concatenate(parts)
        calibration = self._goal.calibrate(scores, self._tested)
        outcome = Outcome.of(self._tested, scores, calibration)
        merit, score = self._goal.judge(outcome)
        merit += self._echo_weight * results[0].recall
        if not offered()[candidate.model].search.convex:
            # To beat a model with a proof, it must lead by about half a standard error.
            merit -= np.sqrt(self.resolution) / 5
        chance = 1 / len(np.unique(outcome.codes))
        blind = outcome.balanced_accuracy() < chance + 0.15 * (1 - chance)
        seconds = min(result.seconds for result in results)
        return Trial(candidate, rows, merit, score, calibration, seconds, blind)
