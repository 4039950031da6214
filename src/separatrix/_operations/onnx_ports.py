"""The inputs and outputs of each kind of model. Their names and types are public."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from separatrix._core.errors import ModelFileError
from separatrix._core.types import Array
from separatrix._formats.onnx.tensors import (
    Port,
    Tensor,
    fail_if,
    float_output,
    graph_input,
    op,
)
from separatrix._models.pipeline.bases import Splines
from separatrix._models.pipeline.graph import TRANSFORMERS, splines
from separatrix._models.registry import spec_of, specs
from separatrix._tasks.classification.graph import label_output, onnx_labels
from separatrix._training.auto import AutoEstimator
from separatrix._training.predictor import Ensemble, Predictor
from separatrix._training.table_model import TableModel


def ports_of(model: Any) -> tuple[list[Port], list[Port], Array | None]:
    """Return a model's inputs and outputs, and its classes if it has any."""
    if isinstance(model, AutoEstimator):
        check_is_fitted(model)
        model = model.model_
    if isinstance(model, TableModel):
        return _table_ports(model)
    steps = _checked_steps(model)
    spec, last = specs()[type(steps[-1]).__name__], steps[-1]._model
    if len(steps) == 1 and spec.graph_inputs is not None:
        inputs, X = spec.graph_inputs(last)
    else:
        inputs = [graph_input("X", np.float64, int(steps[0].n_features_in_))]
        X = inputs[0].tensor
    if all(get_tags(step).input_tags.allow_nan for step in steps):
        X = fail_if(X, op("IsInf", X), "X holds an infinite value")
    else:
        X = fail_if(X, op("IsNaN", X) | op("IsInf", X), "X holds NaN or an infinite value")
    for step in steps[:-1]:
        X = _transformed(step, X)

    found = spec.graph(last, X)
    if isinstance(found, Port | list):
        return inputs, found if isinstance(found, list) else [found], None
    classes = onnx_labels(last.classes)
    outputs = [label_output(found.winner, classes)]
    if last.is_multilabel:
        outputs = [Port("label", found.winner, np.int64, classes.shape)]
    if found.probabilities is not None:
        outputs.append(float_output("probabilities", found.probabilities, len(classes)))
    return inputs, [*outputs, float_output("scores", found.scores, found.columns)], classes


def _table_ports(model: TableModel) -> tuple[list[Port], list[Port], Array | None]:
    predictor, na = model._parts.predictor, model._parts.schema.options.na
    inputs, scores = zip(*(_scores_of(member, na) for member in predictor.members), strict=True)
    if isinstance(predictor, Ensemble):
        members = [(m.task, own) for m, own in zip(predictor.members, scores, strict=True)]
        scores = (predictor.task.onnx_average(members, predictor.weights),)
    return inputs[0], *predictor.task.onnx_outputs(scores[0])


def _scores_of(predictor: Predictor, na: Sequence[str]) -> tuple[list[Port], Tensor]:
    *steps, last = _checked_steps(predictor.model.to_estimator())
    inputs, X = predictor.preprocessor.to_onnx(na)
    is_sparse = predictor.preprocessor.gives_sparse()
    for step in steps:
        X = splines(step, X, is_sparse) if isinstance(step, Splines) else _transformed(step, X)
    outputs = specs()[type(last).__name__].graph(last._model, X.assume_no_nan())
    return inputs, predictor.task.onnx_scores(last._model, outputs)


def _transformed(step: Any, X: Tensor) -> Tensor:
    if (spec := spec_of(step)) is None:
        return TRANSFORMERS[type(step)](step, X)
    features = spec.graph(step._model, X)
    assert isinstance(features, Port)
    return features.tensor


def _steps(model: Any) -> Iterator[Any]:
    if type(model) is not Pipeline:
        yield model
        return
    for _, step in model.steps:
        if step not in (None, "passthrough"):
            yield from _steps(step)


def _checked_steps(model: Any) -> Sequence[Any]:
    """Return a pipeline's steps, or the model alone. A subclass is refused: it may differ."""
    steps = list(_steps(model)) or [model]
    kind = type(steps[-1])
    if spec_of(steps[-1], exact=True) is None:
        raise ModelFileError(
            "to_onnx takes a TableModel, one of Separatrix's own estimators, or a Pipeline that"
            f" ends in one; got {kind.__module__}.{kind.__name__}."
        )
    for step in steps[:-1]:
        is_ours = spec_of(step, exact=True) is not None and hasattr(step, "transform")
        if not (is_ours or type(step) in TRANSFORMERS):
            known = ", ".join(k.__name__ for k in TRANSFORMERS if k is not Splines)
            raise ModelFileError(
                f"The pipeline's {type(step).__name__} cannot be exported; {known},"
                " BernoulliRBM can. Apply that step yourself, and export the rest."
            )
    for step in steps:
        check_is_fitted(step)
    steps[-1]._model.check_savable()
    return steps
