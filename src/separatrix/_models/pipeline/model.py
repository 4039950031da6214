"""A fitted pipeline, and the conversion of any fitted estimator to its dataclass."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from separatrix._core.types import Array, Floats, Matrix
from separatrix._formats.model_file.schema import (
    Invalid,
    Sizes,
    conforms,
    require,
    stored,
    stored_name,
)
from separatrix._models.fitted import Fitted, FittedModel
from separatrix._models.linear.model import (
    LinearClassifierModel,
    LinearRegressorModel,
    MultiOutputLinearModel,
)
from separatrix._models.matrices import check_finite
from separatrix._models.pipeline import encoders, scalers, transformers
from separatrix._models.pipeline.column_transformer import (
    PASSTHROUGH,
    FittedColumnTransformer,
    parts_of,
)
from separatrix._models.pipeline.transformers import (
    FittedNystroem,
    FittedTransformer,
    is_transformer,
)
from separatrix._models.registry import spec_of
from separatrix._runtime.cached import cached_property

TRANSFORMERS: tuple[type[FittedTransformer], ...] = (
    FittedColumnTransformer,
    encoders.FittedImputer,
    encoders.FittedOneHotEncoder,
    scalers.FittedScaler,
    scalers.FittedMinMaxScaler,
    scalers.FittedMaxAbsScaler,
    scalers.FittedRobustScaler,
    transformers.FittedPolynomial,
    FittedNystroem,
    transformers.FittedSplines,
)
TRANSFORMER_NAMES = ", ".join([*map(stored_name, TRANSFORMERS[:-1]), "BernoulliRBM"])
_LINEAR = LinearClassifierModel, LinearRegressorModel, MultiOutputLinearModel


@stored("Pipeline")
@dataclass(frozen=True)
class FittedPipeline:
    """One that is a step of another may end in a transformer."""

    steps: Any  # pairs of a name and a fitted transformer, and last a name and a fitted model

    @property
    def n_features(self) -> int:
        return int(active_steps(self)[0].n_features)

    @property
    def feature_names(self) -> Array | None:
        names: Array | None = active_steps(self)[0].feature_names
        return names

    @property
    def n_outputs(self) -> int:
        return int(last_step(self).n_outputs)

    @property
    def transform(self) -> Any:
        """As in scikit-learn, a pipeline has this method only if its last step has it."""
        last = last_step(self).transform
        return lambda X: last(self._transformed(X))

    def scores(self, X: Matrix) -> Floats:
        return np.asarray(self._folded[-1].scores(self._transformed(X)))

    def shifted_logits(self, X: Matrix) -> Floats:
        return np.asarray(self._folded[-1].shifted_logits(self._transformed(X)))

    @cached_property
    def _folded(self) -> list[Any]:
        """The steps, with a linear model's weights multiplied into an RBF basis before it.

        A row then costs a product with a vector for each output, not with an m × m matrix.
        """
        *before, last = steps = active_steps(self)
        is_rbf = before and isinstance(before[-1], FittedNystroem) and before[-1].is_rbf
        if not (is_rbf and isinstance(last, _LINEAR)):
            return steps
        weights = np.atleast_2d(last.coef @ before[-1].normalisation)
        identity = np.eye(len(weights)) if last.coef.ndim > 1 else np.ones(1)
        basis = replace(before[-1], normalisation=weights)
        return [*before[:-1], basis, replace(last, coef=identity)]

    def _transformed(self, X: Matrix) -> Matrix:
        for transformer in self._folded[:-1]:
            X = transformer.transform(X)
        check_finite(X)
        return X

    def to_estimator(self) -> Any:
        from sklearn.pipeline import Pipeline

        return Pipeline(
            [
                (name, step if _is_skipped(step) else step.to_estimator())
                for name, step in self.steps
            ]
        )

    def check(self, sizes: Sizes) -> None:
        require(isinstance(self.steps, list | tuple) and self.steps, "steps")
        require(all(isinstance(step, list | tuple) for step in self.steps), "steps")
        require(conforms(list(map(tuple, self.steps)), list[tuple[str, Any]]), "steps")
        require(len({name for name, _ in self.steps}) == len(self.steps), "the name of a step")
        steps = active_steps(self)
        if not (steps and all(map(is_transformer, steps[:-1])) and isinstance(steps[-1], Fitted)):
            raise Invalid(
                f"a pipeline must be a Separatrix estimator after any of {TRANSFORMER_NAMES}"
            )
        for step, after in pairwise(steps):
            require(step.n_outputs == after.n_features, "the width of a step")


def active_steps(model: Any) -> list[Any]:
    """Return the steps of a pipeline and of those within it, without any that pass X through."""
    if _is_skipped(model):
        return []
    if not is_pipeline(model):
        return [model]
    return [inner for _, step in model.steps for inner in active_steps(step)]


def _is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == PASSTHROUGH)


def last_step(model: Any) -> Any:
    """Return the last step of a pipeline, fitted or scikit-learn's, or else the model itself."""
    return (active_steps(model) or [model])[-1] if is_pipeline(model) else model


def is_pipeline(model: Any) -> bool:
    if isinstance(model, FittedPipeline | Fitted):
        return isinstance(model, FittedPipeline)
    from sklearn.pipeline import Pipeline

    return type(model) is Pipeline


def is_model(fitted: Any) -> bool:
    """Tell whether this is the dataclass of an estimator, or of a pipeline that ends in one."""
    return isinstance(fitted, FittedModel | FittedPipeline) and isinstance(
        last_step(fitted), FittedModel
    )


def transformer_class(estimator: Any) -> type[FittedTransformer] | None:
    """Return the dataclass for a transformer. A subclass has none, since it may hold more."""
    kind = type(estimator)
    found = (cls for cls in TRANSFORMERS if kind.__name__ == stored_name(cls))
    return next((cls for cls in found if kind is cls.estimator_class()), None)


def as_fitted(estimator: Any) -> Any:
    """Return the dataclass of a fitted estimator, transformer or pipeline.

    Anything else is returned as it is. So is a subclass, which may hold more than the dataclass.
    """
    if is_pipeline(estimator):
        if not active_steps(estimator):
            return PASSTHROUGH
        return FittedPipeline([(name, as_fitted(step)) for name, step in estimator.steps])
    if spec := spec_of(estimator, exact=True):
        return spec.model.from_estimator(estimator)
    if (cls := transformer_class(estimator)) is None:
        return estimator
    fitted = cls.from_estimator(estimator)
    if isinstance(fitted, FittedColumnTransformer):
        parts = [(name, as_fitted(step), at) for name, step, at in parts_of(estimator)]
        return replace(fitted, parts=parts)
    return fitted
