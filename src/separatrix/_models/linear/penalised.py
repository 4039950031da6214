"""What `LogisticRegression` and `LinearSVC` share: their training rows, and their `coef_`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.base import M
from separatrix._models.block_inputs import in_blocks, read_blocks
from separatrix._models.inputs import Labels, check_features, check_labels
from separatrix._models.linear.base import SparsifiableClassifier
from separatrix._models.linear.model import NEVER
from separatrix._models.linear.newton.problem import Settings
from separatrix._numerics.block_data import Data
from separatrix._numerics.moments import column_moments
from separatrix._numerics.rows import in_layout
from separatrix._runtime.memory import require_memory


@dataclass(frozen=True)
class Lines:
    """Which lines of `coef_` are fitted: those of the classes that have weight."""

    lines: Ints
    classes: int  # how many there are, with weight or without

    def spread(self, fitted: Floats, rest: float = 0.0) -> Floats:
        """Return an array with all the lines of `coef_`, given those that are fitted."""
        whole = np.full((self.classes if self.classes > 2 else 1, *fitted.shape[1:]), rest)
        whole[self.lines] = fitted
        return whole


@dataclass(frozen=True)
class Training(Lines):
    """The rows that have weight, with their classes numbered among those that have."""

    X: Matrix
    y: Ints
    s: Floats
    kept: Array  # a flag for each row given

    @classmethod
    def of(cls, X: Matrix, labels: Labels) -> "Training":
        s, y, k = labels.weights, labels.codes, len(labels.classes)
        kept, lines = s > 0, np.arange(k if k > 2 else 1)
        if not kept.all():
            present, y = np.unique(y[kept], return_inverse=True)
            X, s, lines = X[np.flatnonzero(kept)], s[kept], present if k > 2 else lines
        return cls(lines, k, X, y, s, kept)

    @property
    def sides(self) -> list[Ints]:
        """For one class against the rest: labels 0 and 1 for each fitted line."""
        if self.classes == 2:
            return [self.y]
        return [(self.y == c).astype(np.int64) for c in range(len(self.lines))]

    def deviations(self) -> Floats:
        return column_moments(self.X, self.s)[1]


@dataclass(frozen=True)
class BlockTraining(Lines):
    """The same, for rows in blocks."""

    data: Data

    @classmethod
    def of(
        cls, model: Any, given: tuple[Any, Any, Any], fitting: bool
    ) -> tuple["BlockTraining", Labels]:
        data, labels = read_blocks(model, given, fitting=fitting, penalised=True)
        k = len(labels.classes)
        return cls(labels.codes[labels.weights > 0] if k > 2 else np.arange(1), k, data), labels

    @property
    def sides(self) -> list[int]:
        """For one class against the rest: the class of each fitted line."""
        return [1] if self.classes == 2 else list(range(len(self.lines)))

    def deviations(self) -> Floats:
        assert self.data.extent is not None
        return self.data.extent.deviation


def holds_fixed_values(model: Any, lines: Ints) -> bool:
    """Tell whether all that the model does not fit has its fixed value."""
    intercept = np.asarray(model.intercept_)
    return bool(
        (model.fit_intercept or not intercept[lines].any())
        and (np.delete(intercept, lines) == NEVER).all()
        and not np.delete(model._dense_coef, lines, axis=0).any()
    )


class PenalisedClassifier(SparsifiableClassifier[M]):
    # How many numbers a fit holds at least, for each line of `coef_` and each row or column.
    _COPIES: ClassVar[int]
    class_weight: Any
    _class_weight: Floats
    _history: Floats

    @property
    def _dense_coef(self) -> Floats:
        return np.asarray(in_layout(self.coef_, as_sparse=False))

    def _check_block_settings(self, settings: Settings) -> None:
        """Refuse the settings that need all the rows at once."""
        raise NotImplementedError

    def _training(
        self, X: Any, y: Any, sample_weight: Any, settings: Settings
    ) -> tuple[Training | BlockTraining, Labels]:
        if in_blocks(X):
            self._check_block_settings(settings)
            return BlockTraining.of(self, (X, y, sample_weight), fitting=True)
        X = check_features(self, X, fitting=True)
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight)
        training = Training.of(X, labels)
        (n, d), k = training.X.shape, training.classes
        require_memory(
            self._COPIES * (n + d) * len(training.lines),
            f"{type(self).__name__} on {k} classes, {n} rows and {d} columns",
            "Merge rare classes, or fit fewer rows or columns.",
        )
        return training, labels

    def _publish(
        self, training: Lines, labels: Labels, coef: Floats, intercept: Floats, history: Floats
    ) -> None:
        self.classes_, self._class_weight = labels.classes, labels.class_weight
        self.coef_, self.intercept_ = training.spread(coef), training.spread(intercept, NEVER)
        self._history = np.column_stack([np.arange(len(history)), history])
