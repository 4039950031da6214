"""One way to make a model from a table, and the model that it makes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from separatrix._tables.dataset import Dataset
from separatrix._tables.recipe import Recipe
from separatrix._types import Floats, Matrix
from separatrix._workflow.calibration import class_scores
from separatrix._workflow.examples import Examples
from separatrix._workflow.families import FAMILIES, Params

# Rows encoded at a time, which bounds the memory of a prediction.
_BLOCK_ROWS = 2**15


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe
    estimator: Any  # its classes are places in the table's

    @property
    def classifier(self) -> Any:
        return self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator

    def scores(self, data: Dataset, n_classes: int) -> Floats:
        blocks = np.array_split(np.arange(data.rows), -(-data.rows // _BLOCK_ROWS))
        features = (self.recipe.encode(data.take(rows)) for rows in blocks)
        return np.concatenate([class_scores(self.estimator, X, n_classes) for X in features])


@dataclass(frozen=True)
class Candidate:
    model: str
    params: Params

    def learn_recipe(self, data: Dataset) -> Recipe:
        return Recipe.learn(data, FAMILIES[self.model].scaling)

    def fit_features(self, X: Matrix, examples: Examples, optional: Params) -> Any:
        estimator = FAMILIES[self.model].build(self.params, optional)
        return estimator.fit(X, examples.codes, sample_weight=examples.weights)

    def fit(self, examples: Examples, seed: int, verbose: bool) -> Fitted:
        recipe = self.learn_recipe(examples.data)
        optional = {"random_state": seed, "verbose": verbose}
        estimator = self.fit_features(recipe.encode(examples.data), examples, optional)
        if verbose and hasattr(estimator, "verbose"):
            estimator.verbose = False
        return Fitted(recipe, estimator)
