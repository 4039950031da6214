"""A classifier's outputs in ONNX."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from separatrix._core.types import Array, Floats
from separatrix._formats.onnx.algebra import softmax
from separatrix._formats.onnx.tensors import (
    ClassifierOutputs,
    Port,
    Tensor,
    concat,
    constant,
    filled,
    float_output,
    op,
    where,
)
from separatrix._models.fitted import LOWEST_SCORE, RUNNER_UP_SCORE

if TYPE_CHECKING:
    from separatrix._tasks.classification.task import Classification

LEAST_PROBABILITY = 1e-300  # whose logarithm an ensemble takes


def shifted_logits(outputs: ClassifierOutputs, seen: Array, k: int) -> Tensor:
    """The ONNX equivalent of `shifted_logits`: 0 for the winner, and below 0 for the others."""
    raw = outputs.scores if outputs.margins is None else outputs.margins
    raw = concat([filled(raw, 1), raw]) if len(seen) == 2 else raw
    deficits = op("Clip", raw - raw.reduce("Max").new_axis(), LOWEST_SCORE, RUNNER_UP_SCORE)
    scores = where(outputs.winner.new_axis().equals(np.arange(len(seen))), 0.0, deficits)
    indices = np.full(k, len(seen))
    indices[seen] = np.arange(len(seen))
    return concat([scores, filled(raw, 1, LOWEST_SCORE)]).take(indices)


def _probabilities(task: "Classification", scores: Tensor) -> Tensor:
    return softmax(constant(task.slopes).take(scores.argmax()).new_axis() * scores)


def averaged_scores(members: Sequence[tuple["Classification", Tensor]], weights: Floats) -> Tensor:
    terms = (_probabilities(*member) * w for member, w in zip(members, weights, strict=True))
    logs = op("Log", op("Max", op("Sum", *terms), LEAST_PROBABILITY))
    return logs - logs.reduce("Max").new_axis()


def table_outputs(task: "Classification", scores: Tensor) -> tuple[list[Port], Array]:
    """The ONNX equivalent of `Classification.decide` and `probabilities`. Also gives labels."""
    winner, labels = scores.argmax(), onnx_labels(task.classes)
    p = _probabilities(task, scores)
    if task.threshold is not None and (positive := task.positive) is not None:
        winner = where(p.take(positive) >= float(task.threshold), positive, 1 - positive)
    return [label_output(winner, labels), float_output("probabilities", p, len(labels))], labels


def onnx_labels(classes: Array) -> Array:
    """Return labels as bool, int64 or float64 if that loses nothing, and otherwise as strings."""
    typed = np.array(classes.tolist()) if classes.dtype == object else classes
    for dtype in (np.bool_, np.int64, np.float64):
        fits = typed.dtype.kind in {"b": "b", "i": "iu", "f": "f"}[np.dtype(dtype).kind]
        if fits and typed.astype(dtype).tolist() == classes.tolist():
            return typed.astype(dtype)
    return np.array([str(label) for label in classes], object)


def label_output(winner: Tensor, classes: Array) -> Port:
    return Port("label", constant(classes).take(winner), classes.dtype)
