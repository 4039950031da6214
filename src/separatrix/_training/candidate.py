"""A candidate: a model with its settings, its preprocessing and any basis."""

from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl
from scipy import sparse
from sklearn.pipeline import Pipeline

from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Array, Floats, Matrix
from separatrix._models.pipeline.bases import Basis
from separatrix._models.pipeline.model import as_fitted
from separatrix._models.search import Params
from separatrix._models.spec import ModelSpec
from separatrix._tables.examples import Examples
from separatrix._tables.preprocessor import Preprocessor
from separatrix._tasks.task import Task
from separatrix._training.predictor import Predictor

# Past this value of rows × centres², it is quicker not to make the features of an RBF basis.
_LARGE_RBF = 1e10


@dataclass(frozen=True)
class Candidate:
    spec: ModelSpec
    params: Params
    preprocessing: Preprocessing
    task: Task  # not yet calibrated
    basis: Basis | None = None
    has_auto_settings: bool = False  # whether each fit takes `auto_settings` for its own rows

    def with_settings(self, settings: Params) -> Self:
        """Add settings of the estimator, and perhaps a "basis" and a "task"."""
        params = dict(settings)
        basis, task = params.pop("basis", self.basis), params.pop("task", self.task)
        return replace(self, params={**params, **self.params}, basis=basis, task=task)

    def description(self) -> dict[str, Any]:
        gamma = None if self.basis is None else self.basis.gamma
        return {
            "model": self.spec.option,
            "params": {**self.params, **({} if gamma is None else {"gamma": gamma})},
            "basis": None if self.basis is None else str(self.basis),
            "scaling": self.preprocessing.scaling,
            **self.task.variant(),
        }

    def build(self, X: Matrix, optional: Params) -> Any:
        """Return the estimator to fit on X."""
        settings = self.spec.search.auto_settings if self.has_auto_settings else None
        adapted = {} if settings is None else settings(X, self.params)
        return self.spec.build({**adapted, **self.params}, optional)

    def fit(self, examples: Examples, optional: Params) -> Predictor:
        """Fit everything on these rows. `optional` holds settings that not every model has."""
        preprocessor, X = Preprocessor.fit_transform(
            examples, self.preprocessing, self.basis is None
        )
        estimator = self.build(X, optional)
        if self.basis is None and self.spec.search.takes_basis:
            X = _with_names(X, preprocessor.feature_names())
        y, weights = self.task.encode(examples.y), self.task.sample_weight(examples)
        basis = self.fit_estimator(estimator, optional.get("random_state", 0), X, y, weights)
        return replace(self.assembled(preprocessor, basis, estimator), rows=examples.rows)

    def fit_estimator(self, estimator: Any, seed: int, X: Matrix, y: Array, weights: Floats) -> Any:
        """Fit any basis, and the estimator on it. Return the basis, or None."""
        basis = None
        if self.basis is not None:
            if self.basis.kind == "rbf" and len(y) * min(self.basis.size, len(y)) ** 2 > _LARGE_RBF:
                from separatrix._training.on_centres import fit_on_centres

                if basis := fit_on_centres(estimator, self.basis, seed, X, y, weights):
                    return basis
            basis = self.basis.fit(X, seed)
            X = basis.transform(X)
        estimator.fit(X, y, sample_weight=weights)
        return basis

    def assembled(self, preprocessor: Preprocessor, basis: Any, estimator: Any) -> Predictor:
        """Put the fitted parts together, without what belongs to this run and not to the model."""
        vars(estimator).pop("feature_names_in_", None)
        unset = self.spec.build(self.params, {}).get_params()
        estimator.set_params(
            **{k: unset[k] for k in ("verbose", "max_time", "n_jobs") if k in unset}
        )
        return Predictor(preprocessor, fitted_model(basis, estimator), self.task)


def fitted_model(basis: Any, estimator: Any) -> Any:
    steps = [("basis", basis), ("model", estimator)]
    return as_fitted(estimator if basis is None else Pipeline(steps))


def _with_names(X: Matrix, names: list[str]) -> Matrix:
    """Let a message about a feature give its name."""
    if sparse.issparse(X) or len(set(names)) < len(names) or X.size > 10**7:
        return X
    return pl.DataFrame(X, schema=names, orient="row")
