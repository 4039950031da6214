"""A fitted pipeline, and the conversion of any fitted estimator to its dataclass."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from separatrix._core.types import Floats, Matrix
from separatrix._formats.model_file.schema import (
    Invalid,
    Sizes,
    conforms,
    require,
    stored,
    stored_name,
)
from separatrix._models.fitted import Fitted, FittedModel
from separatrix._models.matrices import check_finite
from separatrix._models.pipeline.transformers import TRANSFORMERS
from separatrix._models.registry import spec_of


@stored("Pipeline")
@dataclass(frozen=True)
class FittedPipeline:
    steps: Any  # pairs of a name and a fitted transformer, and last a name and a fitted model

    @property
    def n_features(self) -> int:
        return int(self.steps[0][1].n_features)

    def scores(self, X: Matrix) -> Floats:
        return np.asarray(last_step(self).scores(self._transformed(X)))

    def shifted_logits(self, X: Matrix) -> Floats:
        return np.asarray(last_step(self).shifted_logits(self._transformed(X)))

    def _transformed(self, X: Matrix) -> Matrix:
        for _, transformer in self.steps[:-1]:
            X = transformer.transform(X)
        check_finite(X)
        return X

    def to_estimator(self) -> Any:
        from sklearn.pipeline import Pipeline

        return Pipeline([(name, step.to_estimator()) for name, step in self.steps])

    def check(self, sizes: Sizes) -> None:
        require(isinstance(self.steps, list | tuple) and self.steps, "steps")
        require(all(isinstance(step, list | tuple) for step in self.steps), "steps")
        require(conforms(list(map(tuple, self.steps)), list[tuple[str, Any]]), "steps")
        names, steps = zip(*self.steps, strict=True)
        require(len(set(names)) == len(names), "the name of a step")
        transforms = all(isinstance(s, Fitted) and hasattr(s, "transform") for s in steps[:-1])
        if not (transforms and isinstance(steps[-1], FittedModel)):
            known = ", ".join(map(stored_name, TRANSFORMERS))
            raise Invalid(
                f"a pipeline must be a Separatrix estimator after any of {known}, BernoulliRBM"
            )
        for step, after in pairwise(steps):
            require(step.n_outputs == after.n_features, "the width of a step")


def last_step(model: Any) -> Any:
    """Return the last step of a pipeline, fitted or scikit-learn's, or else the model itself."""
    return model.steps[-1][1] if is_pipeline(model) else model


def is_pipeline(model: Any) -> bool:
    if isinstance(model, FittedPipeline | Fitted):
        return isinstance(model, FittedPipeline)
    from sklearn.pipeline import Pipeline

    return type(model) is Pipeline


def as_fitted(estimator: Any) -> Any:
    """Return the dataclass of a fitted estimator, transformer or pipeline.

    Anything else is returned as it is. So is a subclass, which may hold more than the dataclass.
    """
    if is_pipeline(estimator):
        return FittedPipeline([(name, as_fitted(step)) for name, step in estimator.steps])
    if spec := spec_of(estimator, exact=True):
        return spec.model.from_estimator(estimator)
    for cls in TRANSFORMERS:
        if (
            type(estimator).__name__ == stored_name(cls)
            and type(estimator) is cls.estimator_class()
        ):
            return cls.from_estimator(estimator)
    return estimator
