"""A `TableModel` in a model file: the way to read a table, the encoders, and the fitted model."""

from dataclasses import dataclass
from typing import Annotated, Any

from separatrix._core.types import Array, Floats
from separatrix._formats.model_file.schema import Fraction, Shaped, Sizes, Text, require, stored
from separatrix._models.fitted import FittedClassifier, check_classes
from separatrix._models.pipeline.model import last_step
from separatrix._tables.columns.base import ColumnSpec
from separatrix._tables.preprocessor import Preprocessor
from separatrix._tables.table import ReadOptions
from separatrix._tasks.classification.task import Classification
from separatrix._training.predictor import Predictor
from separatrix._training.schema import Schema
from separatrix._training.stored_report import check_report, storable
from separatrix._training.table_model import TableModel, TableModelState


@stored("TableModel")
@dataclass(frozen=True)
class StoredTableModel:
    """The fields are flat, so that how `TableModel` groups them is no part of the format."""

    layout: list[Text]
    named: bool
    target: Text
    weight: str | None
    classes: Annotated[Array, Shaped("k", None)]
    columns: list[ColumnSpec]
    options: ReadOptions
    encoders: list[Any]
    estimator: Any
    slopes: Annotated[Floats, Shaped("k", gt=0)]
    positive: int | None
    threshold: Fraction | None
    fingerprint: str
    report: dict[str, Any]

    @classmethod
    def of(cls, parts: TableModelState) -> "StoredTableModel":
        schema = dict(vars(parts.schema))
        task = vars(schema.pop("task"))
        return cls(
            **schema,
            **{name: task[name] for name in ("classes", "slopes", "positive", "threshold")},
            encoders=parts.predictor.preprocessor.encoders,
            estimator=parts.predictor.model,
            fingerprint=parts.fingerprint,
            report=storable(parts.report),
        )

    def to_table_model(self) -> TableModel:
        roles = self.layout, self.named, self.target, self.weight
        schema = Schema(*roles, self._task(), self.columns, self.options)
        predictor = Predictor(Preprocessor(self.columns, self.encoders), self.estimator)
        return TableModel(TableModelState(schema, predictor, self.fingerprint, self.report))

    def _task(self) -> Classification:
        metric, balanced = self.report["metric"], self.report["class_weight"] == "balanced"
        return Classification(
            self.classes, self.slopes, metric, balanced, self.positive, self.threshold
        )

    def check(self, sizes: Sizes) -> None:
        k, names = sizes["k"], [self.target, *(column.name for column in self.columns)]
        check_classes(self.classes)
        require(len(set(self.layout)) == len(self.layout), "layout")
        require(len(set(names) & set(self.layout)) == len(names), "the list of columns")
        require(self.weight is None or self.weight in self.layout, "weight")
        preprocessor = Preprocessor(self.columns, self.encoders)
        preprocessor.check()
        classifier = last_step(self.estimator)
        require(isinstance(classifier, FittedClassifier), "estimator")
        require(
            classifier is self.estimator or len(self.estimator.steps) == 2, "the number of steps"
        )
        require(not classifier.is_multilabel, "multilabel")
        require(
            len(preprocessor.feature_names()) == self.estimator.n_features, "the number of features"
        )
        codes = classifier.classes
        require(
            codes.dtype.kind == "i" and ((codes >= 0) & (codes < k)).all(), "the list of classes"
        )
        require(self.positive in ((0, 1) if k == 2 else (None,)), "positive")
        require(k == 2 or self.threshold is None, "threshold")
        require({"metric", "class_weight"} <= self.report.keys(), "the report")
        check_report(self.report, self._task())
