"""Cross-validation of candidates on one set of folds."""

import copy
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import sparse

from separatrix._core.errors import ParameterError, SeparatrixError
from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._core.warning import silenced
from separatrix._models.search import Params
from separatrix._runtime.cluster.connection import current_client
from separatrix._runtime.monitor import Monitor, OutOfTime
from separatrix._runtime.threads import parallel_map, single_threaded_blas, thread_count
from separatrix._tables.examples import Examples, Fold
from separatrix._tables.preprocessor import Preprocessor
from separatrix._tasks.task import Task
from separatrix._training.candidate import Candidate, fitted_model
from separatrix._training.fitting import fit_each
from separatrix._training.predictor import Predictor
from separatrix._training.sources import InMemory

_OUT_OF_TIME = "--max-time came first."
_FAILURES = SeparatrixError, ArithmeticError, MemoryError, np.linalg.LinAlgError


@dataclass(frozen=True)
class OutOfFoldScores:
    """A candidate's out-of-fold scores, and the rows that they are of."""

    scores: Floats
    examples: Examples


@dataclass(frozen=True)
class Trial:
    """A candidate's cross-validation, or why it has none."""

    candidate: Candidate
    rows: int  # that each fold trained on
    selection_score: float = -np.inf  # what the search maximises
    score: float | None = None  # by the user's metric
    held_out: OutOfFoldScores | None = None
    seconds: float = 0.0  # for one fold
    at_chance: bool = False  # whether it is hardly better than a guess
    error: str | None = None
    predictor: Predictor | None = None  # the fitted model, from `LastTrials`

    def description(self) -> dict[str, Any]:
        found = {"score": self.score, "rows": self.rows, "error": self.error}
        return {**self.candidate.description(), **found}


class _Result(NamedTuple):
    scores: Floats | None
    seconds: float = 0.0
    on_duplicates: float = 0.0  # the training score of rows that have a duplicate
    error: str | None = None
    predictor: Predictor | None = None


def _model_key(candidate: Candidate) -> Hashable:
    return candidate.spec.name, candidate.preprocessing, *candidate.task.variant().values()


def _warm_key(candidate: Candidate, fold: int) -> Hashable:
    return _model_key(candidate), candidate.basis, fold


def _path_key(candidate: Candidate) -> Hashable:
    """Return what the candidates on one regularisation path share, or else None."""
    path = candidate.spec.search.path
    if path is None or not path.applies(candidate.params):
        return None
    others = sorted(item for item in candidate.params.items() if item[0] != path.parameter)
    return _model_key(candidate), candidate.basis, repr(others)


def duplicate_rows(examples: Examples) -> Ints:
    """Return the indices of the rows whose features equal another's."""
    first = examples.data.first_duplicates()
    return np.flatnonzero(np.bincount(first)[first] > 1)


class Trials:
    def __init__(
        self,
        folds: list[Fold],
        tested: Examples,
        duplicate_share: float,
        average: Task | None,
        seed: int,
        monitor: Monitor,
    ) -> None:
        """`tested` is the folds' test rows, in order.

        If the candidates may be averaged, `average` is the task of their mean. They are then judged
        by its loss, and not by the user's metric.

        The folds keep duplicate rows together, so they score new rows alone. But where rows repeat,
        so will some future ones, and a model that remembers them is worth more. That counts for a
        few standard errors at most, since the duplicates may be an accident of the export.
        """
        self._duplicate_weight = 0.0
        self._duplicates = np.empty(0, np.int64)  # among the first fold's training rows
        if duplicate_share > 0.05:
            self._duplicate_weight = min(duplicate_share, 4 / np.sqrt(len(tested)))
            self._duplicates = duplicate_rows(folds[0].train)[:300]
        self.resolution = 1 / len(tested)  # the gain from one more right row
        self._folds, self._tested = folds, tested
        self._average, self._seed, self._monitor = average, seed, monitor
        self._features: dict[Hashable, tuple[Matrix, Matrix]] = {}
        self._warm: dict[Hashable, Any] = {}

    def run(self, candidates: Sequence[Candidate]) -> list[Trial]:
        """Try each candidate on every fold, one fit a thread, or a worker if there is a cluster.

        Candidates that start from each other's solutions form a chain, which one thread takes in
        order, so that the results do not depend on the threads.
        """
        chains: dict[Hashable, list[int]] = {}
        for k, candidate in enumerate(candidates):
            is_warm = candidate.spec.search.warm_start
            key = _warm_key(candidate, 0) if is_warm else _path_key(candidate) or k
            chains.setdefault(key, []).append(k)
        count = len(self._folds)
        results: dict[tuple[int, int], _Result] = {}

        def work(job: tuple[list[int], int]) -> None:
            chain, fold = job
            tried = self._try_all([candidates[k] for k in chain], fold)
            results.update(((k, fold), result) for k, result in zip(chain, tried, strict=True))

        jobs = [(chain, fold) for chain in chains.values() for fold in range(count)]
        # A poor setting may well stop short. The final fit gives its own warnings.
        with single_threaded_blas(), silenced():
            if current_client() is None:
                parallel_map(work, jobs, thread_count(None), self._monitor.cancel)
            else:
                results = self._on_workers(candidates, jobs)
            return [
                self._trial(candidate, [results[k, fold] for fold in range(count)])
                for k, candidate in enumerate(candidates)
            ]

    def _on_workers(
        self, candidates: Sequence[Candidate], jobs: list[tuple[list[int], int]]
    ) -> dict[tuple[int, int], _Result]:
        """Send each job only its own fold and warm start, and return the updated warm start."""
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
        with single_threaded_blas(), silenced():
            return self._try_all(chain, fold), self._warm

    def _try_all(self, chain: list[Candidate], fold: int) -> list[_Result]:
        groups = [chain] if _path_key(chain[0]) else [[candidate] for candidate in chain]
        return [result for group in groups for result in self._try(group, fold)]

    def _try(self, group: list[Candidate], fold: int) -> list[_Result]:
        """Try one candidate, or several that lie on one path."""
        if self._monitor.out_of_time():
            return [_Result(None, error=_OUT_OF_TIME)] * len(group)
        first, train = group[0], self._folds[fold].train
        spec, left = first.spec, max(self._monitor.seconds_left, 1e-3)
        optional = {"random_state": self._seed, "n_jobs": 1, "max_time": left}
        try:
            X, X_test = self._encoded(first, fold)
            estimator = first.build(X, {**optional, **spec.search.trial_limits(len(train))})
            # The rows that have a duplicate are scored after the test rows.
            duplicates, tested = self._duplicates[: None if fold == 0 else 0], X_test.shape[0]
            if len(duplicates):
                X_test = (sparse.vstack if sparse.issparse(X) else np.vstack)(
                    [X_test, X[duplicates]]
                )
            training = X, first.task.encode(train.y), first.task.sample_weight(train)
            start = time.perf_counter()
            with self._monitor.part(0.0), first.task.fitting():
                found = self._scores(group, fold, estimator, training, X_test)
            seconds = time.perf_counter() - start
        except ParameterError:
            raise
        except OutOfTime:
            return [_Result(None, error=_OUT_OF_TIME)] * len(group)
        except _FAILURES as error:
            return [_Result(None, error=str(error) or type(error).__name__)] * len(group)
        return [
            _Result(scores[:tested], seconds, self._on_duplicates(first.task, scores[tested:]))
            for scores in found
        ]

    def _on_duplicates(self, task: Task, scores: Floats) -> float:
        if not len(scores):
            return 0.0
        return task.training_score(scores, self._folds[0].train.y[self._duplicates])

    def _scores(
        self,
        group: list[Candidate],
        fold: int,
        estimator: Any,
        training: tuple[Matrix, Array, Floats],
        X_test: Matrix,
    ) -> list[Floats]:
        first, space = group[0], group[0].spec.search
        if _path_key(first) and (path := space.path):
            values = sorted({candidate.params[path.parameter] for candidate in group})
            found, classes = path.scores(estimator, values, training, X_test)
            own = (found[values.index(candidate.params[path.parameter])] for candidate in group)
            return [first.task.pad_missing_classes(scores, classes) for scores in own]
        if space.warm_start:
            params = {**estimator.get_params(), "warm_start": True}
            estimator = self._warm.setdefault(_warm_key(first, fold), estimator)
            estimator.set_params(**params)
        basis = first.fit_estimator(estimator, self._seed, *training)
        return [first.task.scores(fitted_model(basis, estimator), X_test)]

    def _encoded(self, candidate: Candidate, fold: int) -> tuple[Matrix, Matrix]:
        """Return a fold's features before any basis, as fitted to its training rows alone."""
        preprocessing, basis = candidate.preprocessing, candidate.basis
        if (key := (preprocessing, fold, basis is None)) not in self._features:
            train, test = self._folds[fold]
            preprocessor, X = Preprocessor.fit_transform(train, preprocessing, basis is None)
            self._features[key] = X, preprocessor.transform(test.data, sparse.issparse(X))
        return self._features[key]

    def _trial(self, candidate: Candidate, results: list[_Result]) -> Trial:
        rows = max(len(fold.train) for fold in self._folds)
        parts = [result.scores for result in results if result.scores is not None]
        if len(parts) < len(results):
            return Trial(candidate, rows, error=next(r.error for r in results if r.error))
        held_out = OutOfFoldScores(np.concatenate(parts), self._tested)
        task = candidate.task.calibrated(held_out.scores, self._tested)
        predictions = task.predictions(self._tested, held_out.scores)
        if self._average is None:
            selection_score = predictions.selection_score(task.metric)
        else:
            loss = self._average.loss(task.estimates(held_out.scores), self._tested)
            selection_score = -np.log(loss + 1e-18) / 2
        selection_score += self._duplicate_weight * results[0].on_duplicates
        if not candidate.spec.search.convex:
            # To beat a model with a proven optimum, it must lead by about half a standard error.
            selection_score -= np.sqrt(self.resolution) / 5
        score, seconds = predictions.score(task.metric), min(result.seconds for result in results)
        found = selection_score, score, held_out, seconds, predictions.is_at_chance()
        return Trial(candidate, rows, *found, predictor=results[0].predictor)


class LastTrials(Trials):
    """Trials on one split of a large table. They are full fits, which are kept."""

    def run(self, candidates: Sequence[Candidate]) -> list[Trial]:
        with silenced():
            results = fit_each(self._fit, candidates, self._seed, self._monitor)
        return [self._trial(c, [result]) for c, result in zip(candidates, results, strict=True)]

    def _fit(self, candidate: Candidate, optional: Params) -> _Result:
        if self._monitor.out_of_time():
            return _Result(None, error=_OUT_OF_TIME)
        ((train, test),) = self._folds
        try:
            predictor = InMemory(train).fit(candidate, optional)
            scores = predictor.scores(test.data)
        except ParameterError:
            raise
        except _FAILURES as error:
            return _Result(None, error=str(error) or type(error).__name__)
        return _Result(scores, predictor.certificate.seconds, predictor=predictor)
