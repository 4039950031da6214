"""One way to make a model from a table, and the model that it makes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.pipeline import Pipeline

from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.pipeline.bases import Basis
from separatrix._models.pipeline.model import as_fitted
from separatrix._models.registry import offered
from separatrix._models.search import Params
from separatrix._tables.dataset import Dataset
from separatrix._tables.preprocessor import Preprocessor
from separatrix._tasks.classification.calibration import class_scores

# Rows encoded at a time, which bounds the memory of a prediction.
_BLOCK_ROWS = 2**14


@dataclass(frozen=True)
class Fitted:
    preprocessor: Preprocessor
    model: Any  # its classes are places in the table's

    def scores(self, data: Dataset, n_classes: int) -> Floats:
        blocks = np.array_split(np.arange(data.rows), -(-data.rows // _BLOCK_ROWS))
        features = (self.preprocessor.transform(data.take(rows)) for rows in blocks)
        return np.concatenate([class_scores(self.model, X, n_classes) for X in features])


@dataclass(frozen=True)
class Candidate:
    model: str
    params: Params
    preprocessing: Preprocessing
    basis: Basis | None = None

    def with_settings(self, settings: Params) -> Self:
        """Add settings of the estimator, and perhaps a "basis"."""
        params = {name: value for name, value in settings.items() if name != "basis"}
        return replace(
            self, params={**params, **self.params}, basis=settings.get("basis", self.basis)
        )

    def description(self) -> dict[str, Any]:
        gamma = None if self.basis is None else self.basis.gamma
        return {
            "model": self.model,
            "params": {**self.params, **({} if gamma is None else {"gamma": gamma})},
            "basis": None if self.basis is None else str(self.basis),
            "scaling": self.preprocessing.scaling,
        }

    def fit(self, data: Dataset, codes: Ints, weights: Floats, optional: Params) -> Fitted:
        """Fit everything on these rows. `optional` holds settings that not every model has."""
        preprocessor = Preprocessor.fit(data, self.preprocessing)
        X, estimator = (
            preprocessor.transform(data),
            offered()[self.model].build(self.params, optional),
        )
        basis = None
        if self.basis is not None:
            basis = self.basis.fit(X, optional["random_state"])
            X = basis.transform(X)
        elif offered()[self.model].search.takes_basis:
            X = _with_names(X, preprocessor.feature_names())
        return self.finished(preprocessor, basis, estimator.fit(X, codes, sample_weight=weights))

    def finished(self, preprocessor: Preprocessor, basis: Any, estimator: Any) -> Fitted:
        """Put the parts together, without what belongs to this run and not to the model."""
        vars(estimator).pop("feature_names_in_", None)
        unset = offered()[self.model].build(self.params, {}).get_params()
        estimator.set_params(**{k: unset[k] for k in ("verbose", "max_time") if k in unset})
        steps = [("basis", basis), ("model", estimator)]
        return Fitted(preprocessor, as_fitted(estimator if basis is None else Pipeline(steps)))


def _with_names(X: Matrix, names: list[str]) -> Matrix:
    """Let a message about a feature give its name."""
    if sparse.issparse(X) or len(set(names)) < len(names) or X.size > 10**7:
        return X
    return pl.DataFrame(X, schema=names, orient="row")
