"""How objects are taken apart into named fields, and checked when they are put together again.

The fields' names are the file format, which docs/model-file.md lists. To change one, see
`migrations`. Compiled loops check no bounds, so every type, shape and index is checked here.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from importlib import import_module
from operator import attrgetter
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from separatrix._formats.model_file.patterns import (
    is_count,
    matches,
    require,
    require_fields,
    require_known,
)
from separatrix._models.inputs import as_scikit_learn_sparse
from separatrix._models.parameters import Rule, check_parameters


class Form(Protocol):
    @property
    def home(self) -> str:
        """The class, as "module:name". It is imported only when a file holds one."""

    def fields_of(self, value: Any) -> dict[str, Any]: ...

    def rebuild(self, fields: dict[str, Any]) -> Any: ...


def class_at(home: str) -> Any:
    module, name = home.split(":")
    return attrgetter(name)(import_module(module))


def check_fields(fields: Mapping[str, Any], patterns: Mapping[str, Any]) -> None:
    require_fields(fields, patterns)
    for name, value in fields.items():
        require(matches(value, patterns[name]), name)


@dataclass(frozen=True)
class Record:
    """A class whose constructor takes its fields."""

    home: str
    patterns: Mapping[str, Any]
    check: Callable[[Any], None] = lambda value: None

    def fields_of(self, value: Any) -> dict[str, Any]:
        return {name: getattr(value, name) for name in self.patterns}

    def rebuild(self, fields: dict[str, Any]) -> Any:
        check_fields(fields, self.patterns)
        value = class_at(self.home)(**fields)
        self.check(value)
        return value


@dataclass(frozen=True)
class Field:
    """A fitted array, with a `shape` such as "k d".

    A letter stands for the same size throughout one estimator, and * for any size.
    """

    attribute: str
    shape: str
    dtypes: Collection[str] | None = ("float64",)  # None for any
    optional: bool = False  # whether it may be None
    finite: bool = True
    layouts: Collection[str] = ("dense",)
    largest: float | None = None  # a limit on the size of its numbers


@dataclass(frozen=True)
class Value:
    """Any other fitted attribute."""

    attribute: str
    pattern: Any


FLOATS, INTEGERS = ("float32", "float64"), ("int32", "int64")
SPARSE, EITHER = ("sparse",), ("dense", "sparse")
CLASSES = Field("classes_", "k", None)
HISTORY = Field("_history", "* 2", finite=False)
ITERATIONS = Value("n_iter_", is_count)


@dataclass(frozen=True)
class Estimator:
    """A scikit-learn estimator: its parameters, and the attributes that `fit` sets."""

    home: str
    fields: Mapping[str, Field | Value]
    # Takes the estimator and the sizes that its shapes have bound. It may set attributes that
    # follow from the fields.
    check: Callable[[Any, Mapping[str, int]], None] = lambda estimator, sizes: None
    # For one of ours, what its module calls the rules that `fit` applies. For a transformer,
    # which has no certificate, a rule for each parameter that is kept.
    rules: str | Mapping[str, Rule] = "_RULES"

    @property
    def _attributes(self) -> dict[str, Field | Value]:
        width = Value("n_features_in_", lambda d: is_count(d) and d > 0)
        ours = {"certificate": Value("certificate_", "Certificate")}
        return {"n_features": width, **(ours if isinstance(self.rules, str) else {}), **self.fields}

    def _params_of(self, estimator: Any) -> dict[str, Any]:
        params: dict[str, Any] = estimator.get_params(deep=False)
        return params if isinstance(self.rules, str) else {k: params[k] for k in self.rules}

    def fields_of(self, value: Any) -> dict[str, Any]:
        return {
            "params": self._params_of(value),
            "feature_names": getattr(value, "feature_names_in_", None),
            **{name: getattr(value, spec.attribute) for name, spec in self._attributes.items()},
        }

    def rebuild(self, fields: dict[str, Any]) -> Any:
        attributes = self._attributes
        require_fields(fields, ["params", "feature_names", *attributes])
        estimator, sizes = self._configured(fields["params"]), {"d": fields["n_features"]}
        for name, spec in attributes.items():
            value = fields[name]
            if isinstance(spec, Value):
                require(matches(value, spec.pattern), name)
            elif value is not None or not spec.optional:
                check_array(value, name, spec, sizes)
            if sparse.issparse(value) and not spec.attribute.startswith("_"):
                value = as_scikit_learn_sparse(value)
            setattr(estimator, spec.attribute, value)
        if (names := fields["feature_names"]) is not None:
            check_array(names, "feature_names", Field("", "d", ["object"]), sizes)
            require(matches(names.tolist(), [str]), "feature_names")
            estimator.feature_names_in_ = names
        if "classes" in fields:
            check_classes(fields["classes"])
        self.check(estimator, sizes)
        return estimator

    def _configured(self, params: Any) -> Any:
        """A parameter that is newer than the file takes its default."""
        require(matches(params, {str: object}), "params")
        estimator, rules = class_at(self.home)(), self.rules
        require_known(params, self._params_of(estimator), "parameter")
        vars(estimator).update(params)
        module = self.home.split(":")[0]
        check_parameters(
            estimator, class_at(f"{module}:{rules}") if isinstance(rules, str) else rules
        )
        return estimator


def check_array(value: Any, name: str, spec: Field, sizes: dict[str, int]) -> None:
    """Check an array, and add to `sizes` the letters that it is the first to use."""
    axes, is_sparse = spec.shape.split(), sparse.issparse(value)
    require(is_sparse or isinstance(value, np.ndarray), name)
    require(("sparse" if is_sparse else "dense") in spec.layouts, f"the layout of {name}")
    require(spec.dtypes is None or value.dtype.name in spec.dtypes, f"the type of {name}")
    require(len(value.shape) == len(axes), f"the shape of {name}")
    for axis, size in zip(axes, value.shape, strict=True):
        if axis != "*":
            wanted = int(axis) if axis.isdecimal() else sizes.setdefault(axis, size)
            require(size == wanted, f"the shape of {name}")
    numbers = value.data if is_sparse else value
    if value.dtype.kind == "f" and spec.finite:
        require(np.isfinite(numbers).all(), name)
    if spec.largest is not None:
        require(float(np.abs(numbers).max(initial=0)) <= spec.largest, f"the size of {name}")


def check_classes(classes: Any) -> None:
    check_array(classes, "classes", CLASSES, {})
    labels = classes.tolist()
    require(len(set(labels)) == len(labels) >= 2 and None not in labels, "classes")


def require_score_rows(sizes: Mapping[str, int]) -> None:
    """With k classes, a linear model has r = k scores, or one if there are two."""
    require(sizes["r"] == (sizes["k"] if sizes["k"] > 2 else 1), "the number of rows of coef")
