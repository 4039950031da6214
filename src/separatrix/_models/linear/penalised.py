"""What `LogisticRegression` and `LinearSVC` share: their training rows, and their `coef_`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.base import M
from separatrix._models.block_inputs import is_blockwise, read_blocks
from separatrix._models.inputs import Labels, check_features, check_labels
from separatrix._models.linear.base import SparsifiableClassifier
from separatrix._models.linear.model import NEVER
from separatrix._models.linear.newton.problem import Settings
from separatrix._numerics.block_data import BlockDataset
from separatrix._numerics.moments import column_moments
from separatrix._runtime.memory import require_memory


@dataclass(frozen=True)
class FittedClasses:
    """The rows of `coef_` that are fitted: those of the classes of positive weight."""

    fitted_rows: Ints
    classes: int  # including those without weight

    def scatter(self, fitted: Floats, fill: float = 0.0) -> Floats:
        """Return an array with all the rows of `coef_`, given the fitted ones."""
        whole = np.full((self.classes if self.classes > 2 else 1, *fitted.shape[1:]), fill)
        whole[self.fitted_rows] = fitted
        return whole


@dataclass(frozen=True)
class TrainingData(FittedClasses):
    """The training rows of positive weight. `y` numbers only the classes of positive weight."""

    X: Matrix
    y: Ints
    s: Floats
    kept: Array  # a mask over all the rows given

    @classmethod
    def of(cls, X: Matrix, labels: Labels) -> "TrainingData":
        s, y, k = labels.weights, labels.codes, len(labels.classes)
        kept, fitted_rows = s > 0, np.arange(k if k > 2 else 1)
        if not kept.all():
            present, y = np.unique(y[kept], return_inverse=True)
            X, s, fitted_rows = X[np.flatnonzero(kept)], s[kept], present if k > 2 else fitted_rows
        return cls(fitted_rows, k, X, y, s, kept)

    @property
    def one_vs_rest(self) -> list[Ints]:
        """Labels 0 and 1 for each fitted row of `coef_`."""
        if self.classes == 2:
            return [self.y]
        return [(self.y == c).astype(np.int64) for c in range(len(self.fitted_rows))]

    def deviations(self) -> Floats:
        return column_moments(self.X, self.s)[1]


@dataclass(frozen=True)
class BlockTraining(FittedClasses):
    """The same, for rows in blocks."""

    data: BlockDataset

    @classmethod
    def of(
        cls, model: Any, inputs: tuple[Any, Any, Any], fitting: bool
    ) -> tuple["BlockTraining", Labels]:
        data, labels = read_blocks(model, inputs, fitting=fitting, penalised=True)
        k = len(labels.classes)
        return cls(labels.codes[labels.weights > 0] if k > 2 else np.arange(1), k, data), labels

    @property
    def one_vs_rest(self) -> list[int]:
        """The positive class of each fitted row of `coef_`."""
        return [1] if self.classes == 2 else list(range(len(self.fitted_rows)))

    def deviations(self) -> Floats:
        assert self.data.column_stats is not None
        return self.data.column_stats.deviation


class PenalisedClassifier(SparsifiableClassifier[M]):
    # The fewest numbers that a fit holds, for each row of `coef_` and each row or column of X.
    _MEMORY_FACTOR: ClassVar[int]
    class_weight: Any

    def _check_block_settings(self, settings: Settings) -> None:
        """Refuse the settings that need all the rows at once."""
        raise NotImplementedError

    def _training(
        self, X: Any, y: Any, sample_weight: Any, settings: Settings
    ) -> tuple[TrainingData | BlockTraining, Labels]:
        if is_blockwise(X):
            self._check_block_settings(settings)
            return BlockTraining.of(self, (X, y, sample_weight), fitting=True)
        X = check_features(self, X, fitting=True)
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight)
        training = TrainingData.of(X, labels)
        (n, d), k = training.X.shape, training.classes
        require_memory(
            self._MEMORY_FACTOR * (n + d) * len(training.fitted_rows),
            f"{type(self).__name__} on {k} classes, {n} rows and {d} columns",
            "Merge rare classes, or fit fewer rows or columns.",
        )
        return training, labels

    def _set_fit(
        self,
        training: FittedClasses,
        labels: Labels,
        coef: Floats,
        intercept: Floats,
        history: Floats,
    ) -> None:
        self.classes_, self._class_weight = labels.classes, labels.class_weight
        self.coef_, self.intercept_ = training.scatter(coef), training.scatter(intercept, NEVER)
        self._history = history
