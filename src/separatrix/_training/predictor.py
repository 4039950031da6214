"""The fitted way from a table's columns to predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix._core.types import Floats
from separatrix._formats.model_file.schema import Sizes, require, stored
from separatrix._models.fitted import FittedModel
from separatrix._models.pipeline.model import last_step
from separatrix._tables.dataset import Dataset
from separatrix._tables.preprocessor import Preprocessor
from separatrix._tasks.task import Task

# Rows encoded at a time, which bounds the memory of a prediction.
_BLOCK_ROWS = 2**14


@stored("Predictor")
@dataclass(frozen=True)
class Predictor:
    preprocessor: Preprocessor
    model: Any  # a fitted model, or a fitted pipeline of a basis and one
    task: Task  # which turns its scores into predictions

    def scores(self, data: Dataset) -> Floats:
        blocks = np.array_split(np.arange(data.rows), -(-data.rows // _BLOCK_ROWS))
        features = (self.preprocessor.transform(data.take(rows)) for rows in blocks)
        return np.concatenate([self.task.scores(self.model, X) for X in features])

    def check(self, sizes: Sizes) -> None:
        last = last_step(self.model)
        require(isinstance(last, FittedModel), "estimator")
        require(last is self.model or len(self.model.steps) == 2, "the number of steps")
        width = len(self.preprocessor.feature_names())
        require(width == self.model.n_features, "the number of features")
        self.task.check_model(last)
