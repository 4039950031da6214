"""Fitted models: frozen dataclasses of arrays, which need neither scikit-learn nor Numba to load.

A model's fields are what its file stores. Its scikit-learn estimator holds the same values as
fitted attributes, and `from_estimator` and `to_estimator` go between the two without copying.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import numpy as np
from msgspec import Meta
from scipy import sparse

from separatrix._core.certificate import Certificate
from separatrix._core.types import Array, Floats, Matrix
from separatrix._formats.model_file.schema import (
    Count,
    Shaped,
    Size,
    Sizes,
    conforms,
    require,
    require_known,
    stored,
    stored_name,
)
from separatrix._models.parameters import Rule, check_parameters
from separatrix._models.registry import specs

# Rows of an iteration, and the duality gap or the loss there.
History: TypeAlias = Annotated[Floats, Shaped("* 2", finite=False)]
ClassWeights: TypeAlias = Annotated[Floats, Shaped("k", ge=0)]

# Bounds on the score of a class that is not predicted.
LOWEST_SCORE, RUNNER_UP_SCORE = -1e6, -1e-9

stored("Certificate")(Certificate)


@dataclass(frozen=True, kw_only=True, eq=False)
class Fitted:
    """A fitted model or transformer. In shapes, d is its number of features."""

    # A rule for each argument of the estimator.
    RULES: ClassVar[Mapping[str, Rule]]
    # The estimator's attribute for each field, where that is not the field's name and "_".
    # A subclass lists only its own.
    ATTRIBUTES: ClassVar[Mapping[str, str]] = {
        "n_features": "n_features_in_",
        "feature_names": "feature_names_in_",
        "iterations": "n_iter_",
        "history": "_history",
    }

    params: dict[str, Any]  # the estimator's arguments
    n_features: Annotated[int, Meta(ge=1, lt=2**62), Size("d")]
    feature_names: Annotated[Array | None, Shaped("d", ("object",))]

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        state = vars(estimator)
        params = {name: state[name] for name in sorted(cls.RULES) if name in state}
        fields: dict[str, Any] = {
            name: state.get(held) for name, held in _attributes(cls.__mro__).items()
        }
        return cls(params=params, **fields)

    @classmethod
    def estimator_class(cls) -> type[Any]:
        return specs()[stored_name(cls)].estimator

    def to_estimator(self) -> Any:
        from separatrix._models.inputs import as_scikit_learn_sparse

        estimator = self._unfitted()
        for name, attribute in _attributes(type(self).__mro__).items():
            value = getattr(self, name)
            if sparse.issparse(value) and not attribute.startswith("_"):
                value = as_scikit_learn_sparse(value)
            setattr(estimator, attribute, value)
        if self.feature_names is None:
            del estimator.feature_names_in_
        return estimator

    def _unfitted(self) -> Any:
        return self.estimator_class()(**self.params)

    def param(self, name: str) -> Any:
        """Return an argument of the estimator. One that is newer than the file has its default."""
        return self.params[name] if name in self.params else getattr(self.estimator_class()(), name)

    def check(self, sizes: Sizes) -> None:
        """Check what the fields' annotations cannot say. A subclass extends this."""
        require_known(self.params, self.RULES, "parameter")
        check_parameters(stored_name(type(self)), self.params, self.RULES)
        names = self.feature_names
        require(names is None or conforms(names.tolist(), list[str]), "feature_names")

    def check_savable(self) -> None:
        """Raise `ModelFileError` for a setting that no file can hold, and say what to do."""


@cache
def _attributes(lineage: tuple[type, ...]) -> dict[str, str]:
    renamed: dict[str, str] = {}
    for base in reversed(lineage):
        renamed |= vars(base).get("ATTRIBUTES", {})
    names = (field.name for field in dataclasses.fields(lineage[0]) if field.name != "params")
    return {name: renamed.get(name, f"{name}_") for name in names}


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedModel(Fitted, ABC):
    # Whether `scores` is a sum of a function of each feature, which makes it quick to explain.
    IS_ADDITIVE: ClassVar[bool] = False

    certificate: Certificate

    @abstractmethod
    def scores(self, X: Matrix) -> Floats:
        """Return a row of outputs for each row of X, whose type and width the caller checks."""

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(conforms(self.certificate.iterations, Count), "iterations")


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedClassifier(FittedModel):
    """`scores` has a column for each of k classes or, with two, one for the second."""

    classes: Annotated[Array, Shaped("k", None)]

    def shifted_logits(self, X: Matrix) -> Floats:
        """Return a column for each class: 0 for the predicted class, and below 0 for the others."""
        return shifted(self.scores(X))

    @property
    def is_multilabel(self) -> bool:
        return False

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        check_classes(self.classes)


def shifted(scores: Floats) -> Floats:
    """Return the `shifted_logits` of a classifier's scores."""
    if scores.shape[1] == 1:
        scores = np.concatenate([np.zeros(scores.shape), scores], axis=1)
    return relative_to_best(scores)


def relative_to_best(scores: Floats) -> Floats:
    """Subtract each row's largest score. Of equal ones, only the first becomes 0."""
    relative, best = np.empty(scores.shape), (np.arange(len(scores)), scores.argmax(axis=1))
    relative[:] = np.minimum(
        np.maximum(scores - scores[best][:, None], LOWEST_SCORE), RUNNER_UP_SCORE
    )
    relative[best] = 0
    return relative


def check_classes(classes: Array) -> None:
    labels = classes.tolist()
    require(len(set(labels)) == len(labels) >= 2 and None not in labels, "classes")
