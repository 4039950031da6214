"""How objects are taken apart into named fields, and checked when they are put together again.

The fields' names are the file format. They never change, whatever the attributes are called.
Compiled loops check no bounds, so every shape and index is checked here.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol

import numpy as np
from scipy import sparse


class Invalid(Exception):
    """A field of a model file cannot be right."""


def require(condition: Any, what: str) -> None:
    if not condition:
        raise Invalid(f"{what} is not valid")


class Form(Protocol):
    @property
    def home(self) -> str:
        """The class, as "module:name". It is imported only when a file holds one."""

    def fields_of(self, value: Any) -> dict[str, Any]: ...

    def rebuild(self, fields: dict[str, Any]) -> Any: ...


def class_at(home: str) -> Any:
    module, name = home.split(":")
    return getattr(import_module(module), name)


@dataclass(frozen=True)
class Record:
    """A class whose constructor takes its fields. Each maps to the types that it may have."""

    home: str
    types: Mapping[str, Any]
    check: Callable[[Any], None] = lambda value: None

    def fields_of(self, value: Any) -> dict[str, Any]:
        return {name: getattr(value, name) for name in self.types}

    def rebuild(self, fields: dict[str, Any]) -> Any:
        for name, value in fields.items():
            require(isinstance(value, self.types[name]), name)
        value = class_at(self.home)(**fields)
        self.check(value)
        return value


@dataclass(frozen=True)
class Field:
    """A fitted attribute. An array has `kinds` of dtype, and a `shape` such as "k d".

    A letter in a shape stands for the same size throughout one estimator, and * for any size.
    """

    attribute: str
    shape: str | None = None
    kinds: str = "f"
    optional: bool = False  # whether it may be absent or None
    finite: bool = True


FEATURES = {
    "n_features": Field("n_features_in_"),
    "feature_names": Field("feature_names_in_", "d", "O", optional=True),
}


@dataclass(frozen=True)
class Estimator:
    """A scikit-learn estimator: its parameters, and the attributes that `fit` sets."""

    home: str
    fields: Mapping[str, Field]
    # Takes the estimator and the sizes that its shapes have bound.
    check: Callable[[Any, Mapping[str, int]], None] = lambda estimator, sizes: None
    common: Mapping[str, Field] = field(
        default_factory=lambda: {**FEATURES, "certificate": Field("certificate_")}
    )
    params: tuple[str, ...] | None = None  # those to keep, if not all

    def fields_of(self, value: Any) -> dict[str, Any]:
        present = {
            name: getattr(value, spec.attribute)
            for name, spec in {**self.common, **self.fields}.items()
            if not spec.optional or hasattr(value, spec.attribute)
        }
        params = value.get_params(deep=False)
        return {"params": {name: params[name] for name in self.params or params}, **present}

    def rebuild(self, fields: dict[str, Any]) -> Any:
        estimator = class_at(self.home)(**fields["params"])
        sizes = {"d": fields["n_features"]}
        require(isinstance(sizes["d"], int) and 0 < sizes["d"] < 2**31, "n_features")
        for name, spec in {**self.common, **self.fields}.items():
            if spec.optional and name not in fields:
                continue
            value = fields[name]
            if spec.shape is not None and not (spec.optional and value is None):
                check_array(value, name, spec, sizes)
            setattr(estimator, spec.attribute, value)
        if "certificate" in self.common:
            require(type(estimator.certificate_).__name__ == "Certificate", "certificate")
        self.check(estimator, sizes)
        return estimator


def check_array(value: Any, name: str, spec: Field, sizes: dict[str, int]) -> None:
    axes = (spec.shape or "").split()
    require(isinstance(value, np.ndarray) or sparse.issparse(value), name)
    require(value.dtype.kind in spec.kinds and len(value.shape) == len(axes), f"the type of {name}")
    for axis, size in zip(axes, value.shape, strict=True):
        require(axis == "*" or sizes.setdefault(axis, size) == size, f"the shape of {name}")
    if value.dtype.kind == "f" and spec.finite:
        require(np.isfinite(value.data if sparse.issparse(value) else value).all(), name)


CLASSES = Field("classes_", "k", "biufUOMm")
