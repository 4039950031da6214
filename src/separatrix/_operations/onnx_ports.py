"""The inputs and outputs of each kind of model. Their names and types are public."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

import separatrix
from separatrix._core.errors import ModelFileError
from separatrix._core.types import Array
from separatrix._formats.onnx.algebra import by_largest, product, softmax
from separatrix._formats.onnx.tensors import (
    Answers,
    Port,
    Tensor,
    constant,
    filled,
    given,
    joined,
    op,
    refusing,
    where,
)
from separatrix._models.generative.graph import generative_answers, with_text
from separatrix._models.kernel.svc.graph import check_kernel, svc_answers
from separatrix._models.neural import graph as networks
from separatrix._models.pipeline.bases import Splines
from separatrix._models.pipeline.graph import TRANSFORMERS, splines
from separatrix._tables.columns.encoders import SparseEncoder
from separatrix._tables.columns.graph import encoded
from separatrix._training.calibration import _HOPELESS, _LEAD
from separatrix._training.table_model import TableModel


def _linear_scores(model: Any, X: Tensor) -> Tensor:
    return product(X, model.coef_.reshape(-1, model.n_features_in_)) + constant(model.intercept_)


def _linear_answers(model: Any, X: Tensor) -> Answers:
    probable = hasattr(model, "predict_proba")
    return by_largest(_linear_scores(model, X), model.coef_.shape[0], probable)


def _linear_prediction(model: Any, X: Tensor) -> Port:
    return _numbers("prediction", _linear_scores(model, X), 1)


def _network_prediction(model: Any, X: Tensor) -> Port:
    f = networks.network_scores(model, X)
    f = op("Exp", f) if model.out_activation_ == "exp" else f
    return _numbers("prediction", f, model.n_outputs_)


# By the names that `separatrix` exports.
CLASSIFIERS: dict[str, Callable[[Any, Tensor], Answers]] = {
    "SVC": svc_answers,
    "LinearSVC": _linear_answers,
    "LogisticRegression": _linear_answers,
    "LeastSquaresClassifier": _linear_answers,
    "Perceptron": _linear_answers,
    "GenerativeClassifier": generative_answers,
    "MLPClassifier": networks.network_answers,
    "RBMClassifier": networks.rbm_answers,
    "BoltzmannClassifier": networks.boltzmann_answers,
}
REGRESSORS: dict[str, Callable[[Any, Tensor], Port]] = {
    "MinimumNormRegressor": _linear_prediction,
    "DropoutRegressor": _linear_prediction,
    "MLPRegressor": _network_prediction,
}


def ports_of(model: Any) -> tuple[list[Port], list[Port], Array | None]:
    """Return a model's inputs and outputs, and its classes if it has any."""
    if isinstance(model, TableModel):
        return _table_ports(model)
    steps = _checked_steps(model)
    last, name = steps[-1], type(steps[-1]).__name__
    if len(steps) == 1 and getattr(last, "_words", None):
        inputs, X = with_text(last)
    else:
        inputs = [given("X", np.float64, int(steps[0].n_features_in_))]
        X = inputs[0].tensor
    if all(get_tags(step).input_tags.allow_nan for step in steps):
        X = refusing(X, op("IsInf", X), "X holds an infinite value")
    else:
        X = refusing(X, op("IsNaN", X) | op("IsInf", X), "X holds NaN or an infinite value")
    for step in steps[:-1]:
        X = TRANSFORMERS[type(step)](step, X)

    if name in REGRESSORS:
        return inputs, [REGRESSORS[name](last, X)], None
    if name not in CLASSIFIERS:
        features = TRANSFORMERS[type(last)](last, X)
        return inputs, [Port("features", features, np.float64, (len(last.components_),))], None
    answers, classes = CLASSIFIERS[name](last, X), _plain(last.classes_)
    outputs = [_label(answers.winner, classes)]
    if getattr(last, "_multilabel", False):
        outputs = [Port("label", answers.winner, np.int64, classes.shape)]
    if answers.probabilities is not None:
        outputs.append(_numbers("probabilities", answers.probabilities, len(classes)))
    return inputs, [*outputs, _numbers("scores", answers.scores, answers.columns)], classes


def _table_ports(model: TableModel) -> tuple[list[Port], list[Port], Array]:
    preprocessor, calibration = model._parts.fitted.preprocessor, model._parts.calibration
    *steps, last = _checked_steps(model.estimator_)
    inputs, X = encoded(preprocessor, model._parts.schema.options.na)
    is_sparse = any(
        isinstance(e, SparseEncoder) and not len(e.centre) for e in preprocessor.encoders
    )
    for step in steps:
        X = (
            splines(step, X, is_sparse)
            if isinstance(step, Splines)
            else TRANSFORMERS[type(step)](step, X)
        )
    name, classes = type(last).__name__, _plain(model.classes_)
    if name == "GenerativeClassifier":
        answers = generative_answers(last, X, complete=True)
    else:
        answers = CLASSIFIERS[name](last, X)

    winner = constant(last.classes_).take(answers.winner)
    scores = _class_scores(answers, last.classes_, len(classes))
    p = softmax(constant(calibration.slopes).take(winner).new_axis() * scores)
    if calibration.threshold is not None and (positive := calibration.positive) is not None:
        winner = where(p.take(positive) >= float(calibration.threshold), positive, 1 - positive)
    return inputs, [_label(winner, classes), _numbers("probabilities", p, len(classes))], classes


def _class_scores(answers: Answers, known: Array, k: int) -> Tensor:
    """Follow `calibration.class_scores`: 0 for the winner, and below 0 for the others."""
    own = answers.scores if answers.margins is None else answers.margins
    own = joined([filled(own, 1), own]) if len(known) == 2 else own
    behind = op("Clip", own - own.reduce("Max").new_axis(), _HOPELESS, -_LEAD)
    scores = where(answers.winner.new_axis().equals(np.arange(len(known))), 0.0, behind)
    places = np.full(k, len(known))
    places[known] = np.arange(len(known))
    return joined([scores, filled(own, 1, _HOPELESS)]).take(places)


def _steps(model: Any) -> Iterator[Any]:
    if type(model) is not Pipeline:
        yield model
        return
    for _, step in model.steps:
        if step not in (None, "passthrough"):
            yield from _steps(step)


def _checked_steps(model: Any) -> Sequence[Any]:
    """Return the steps of a pipeline, or the one model. A subclass may predict otherwise."""
    steps = list(_steps(model)) or [model]
    kind = type(steps[-1])
    is_ours = kind.__name__ in (*CLASSIFIERS, *REGRESSORS, "BernoulliRBM")
    if not (is_ours and getattr(separatrix, kind.__name__) is kind):
        raise ModelFileError(
            "to_onnx takes a TableModel, one of Separatrix's own estimators, or a Pipeline that"
            f" ends in one; got {kind.__module__}.{kind.__name__}."
        )
    for step in steps[:-1]:
        if type(step) not in TRANSFORMERS:
            known = ", ".join(k.__name__ for k in TRANSFORMERS if k is not Splines)
            raise ModelFileError(
                f"The pipeline's {type(step).__name__} cannot be exported; {known} can. Apply"
                " that step yourself, and export the rest."
            )
    for step in steps:
        check_is_fitted(step)
    if kind.__name__ == "SVC":
        check_kernel(steps[-1])
    return steps


def _plain(classes: Array) -> Array:
    """Return labels as bool, int64 or float64 where they are such, and otherwise as text."""
    typed = np.array(classes.tolist()) if classes.dtype == object else classes
    for dtype in (np.bool_, np.int64, np.float64):
        fits = typed.dtype.kind in {"b": "b", "i": "iu", "f": "f"}[np.dtype(dtype).kind]
        if fits and typed.astype(dtype).tolist() == classes.tolist():
            return typed.astype(dtype)
    return np.array([str(label) for label in classes], object)


def _label(winner: Tensor, classes: Array) -> Port:
    return Port("label", constant(classes).take(winner), classes.dtype)


def _numbers(name: str, values: Tensor, columns: int) -> Port:
    """Return an output that, as in scikit-learn, is a vector if it has one column."""
    if columns == 1:
        return Port(name, values.take(0), np.float64)
    return Port(name, values, np.float64, (int(columns),))
