"""The fitted preprocessor and model, which turn a table's columns into scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix._core.types import Floats
from separatrix._tables.dataset import Dataset
from separatrix._tables.preprocessor import Preprocessor
from separatrix._tasks.task import Task

# Rows encoded at a time, which bounds the memory of a prediction.
_BLOCK_ROWS = 2**14


@dataclass(frozen=True)
class Predictor:
    preprocessor: Preprocessor
    model: Any  # a fitted model, or a fitted pipeline of a basis and one

    def scores(self, data: Dataset, task: Task) -> Floats:
        blocks = np.array_split(np.arange(data.rows), -(-data.rows // _BLOCK_ROWS))
        features = (self.preprocessor.transform(data.take(rows)) for rows in blocks)
        return np.concatenate([task.scores(self.model, X) for X in features])
