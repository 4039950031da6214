"""The classes that a model file may hold, and the checks on their fields when it is loaded.

A stored class is a dataclass. Its field names are the file format, which docs/model-file.md lists,
so to change one, see `migrations`. Its annotations are its schema: msgspec checks plain values,
and `Shaped` describes an array. Compiled loops check no bounds, so nothing may go unchecked.
"""

import dataclasses
import reprlib
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from types import UnionType
from typing import (
    Annotated,
    Any,
    NotRequired,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec
import numpy as np
from msgspec import Meta
from scipy import sparse

C = TypeVar("C", bound=type)
# The length of each symbolic dimension, within one object.
Sizes: TypeAlias = dict[str, int]

Count: TypeAlias = Annotated[int, Meta(ge=0, lt=2**62)]
Finite: TypeAlias = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Positive: TypeAlias = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Fraction: TypeAlias = Annotated[float, Meta(ge=0, le=1)] | Annotated[int, Meta(ge=0, le=1)]
Interval: TypeAlias = Annotated[list[float], Meta(min_length=2, max_length=2)]
Scalar: TypeAlias = str | bool | int | float | None
# JSON can spell half of a surrogate pair, which no table holds and Polars cannot take.
Text: TypeAlias = Annotated[str, Meta(pattern=r"\A[^\ud800-\udfff]*\Z")]

FLOATS, INTEGERS = ("float32", "float64"), ("int32", "int64")
SPARSE, DENSE_OR_SPARSE = ("sparse",), ("dense", "sparse")

CLASSES: dict[str, type] = {}  # by their names in a file
_LAYOUTS: dict[type, tuple[str, list[str]]] = {}


class Invalid(Exception):
    """A field of a model file cannot be right."""


def require(condition: Any, what: str) -> None:
    if not condition:
        raise Invalid(f"{what} is not valid")


def require_known(names: Collection[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise Invalid(f"it holds an unknown {what}, {reprlib.repr(name)}")


def require_keys(values: Mapping[str, Any], typed_dict: type, what: str) -> None:
    """Check each key that the `TypedDict` declares. There may be more."""
    for key, hint in _hints(typed_dict).items():
        if get_origin(hint) is NotRequired:
            require(key not in values or conforms(values[key], *get_args(hint)), f"{key} in {what}")
        else:
            require(key in values and conforms(values[key], hint), f"{key} in {what}")


@dataclasses.dataclass(frozen=True)
class Size:
    """Marks a whole number as the length that this letter stands for in shapes."""

    letter: str


@dataclasses.dataclass(frozen=True)
class Shaped:
    """Describes an array. In a `shape` such as "k d 2", * would be any length.

    Alternative shapes, which differ in their number of axes, are joined by |.
    """

    shape: str
    dtypes: Collection[str] | None = ("float64",)  # None allows any
    layouts: Collection[str] = ("dense",)
    finite: bool = True
    gt: float | None = None
    ge: float | None = None

    def check(self, value: Any, name: str, sizes: Sizes) -> None:
        """Check an array, and add to `sizes` the letters that it is the first to use."""
        is_sparse = sparse.issparse(value)
        require(is_sparse or isinstance(value, np.ndarray), name)
        require(("sparse" if is_sparse else "dense") in self.layouts, f"the layout of {name}")
        require(self.dtypes is None or value.dtype.name in self.dtypes, f"the type of {name}")
        shapes = {len(axes): axes for axes in map(str.split, self.shape.split("|"))}
        require(value.ndim in shapes, f"the shape of {name}")
        for axis, size in zip(shapes[value.ndim], value.shape, strict=True):
            if axis != "*":
                wanted = int(axis) if axis.isdecimal() else sizes.setdefault(axis, size)
                require(size == wanted, f"the shape of {name}")
        numbers = value.data if is_sparse else value
        require(value.dtype.kind != "f" or not self.finite or np.isfinite(numbers).all(), name)
        require(self.gt is None or (numbers > self.gt).all(), name)
        require(self.ge is None or (numbers >= self.ge).all(), name)


def stored(name: str, omit: Collection[str] = ()) -> Callable[[C], C]:
    """Let a model file hold this dataclass under `name`, without the fields in `omit`.

    If the class has a method `check(sizes)`, loading calls it after the checks of single fields.
    """

    def register(cls: C) -> C:
        fields = [field.name for field in dataclasses.fields(cls) if field.name not in omit]
        CLASSES[name], _LAYOUTS[cls] = cls, (name, fields)
        return cls

    return register


def stored_name(cls: type) -> str:
    return _LAYOUTS[cls][0]


def to_fields(value: Any) -> tuple[str, dict[str, Any]] | None:
    """Return a stored object's name and fields. A subclass may hold more, so it does not count."""
    if type(value) not in _LAYOUTS:
        return None
    name, fields = _LAYOUTS[type(value)]
    return name, {field: getattr(value, field) for field in fields}


def from_fields(cls: type, fields: Mapping[str, Any]) -> Any:
    """Return the object that has these fields, or raise `Invalid`."""
    wanted = _LAYOUTS[cls][1]
    require_known(fields, wanted, "field")
    if missing := [name for name in wanted if name not in fields]:
        raise Invalid(f"{missing[0]} is missing")
    sizes = check_fields(cls, fields, {})
    value = cls(**fields)
    if hasattr(value, "check"):
        value.check(sizes)
    return value


def check_fields(cls: type, fields: Mapping[str, Any], sizes: Sizes) -> Sizes:
    """Check each field against its annotation, and return `sizes` with their letters added."""
    for name, hint in _hints(cls).items():
        if name not in fields:
            continue
        value, marks = fields[name], {type(mark): mark for mark in get_args(hint)[1:]}
        classes = get_args(hint) if isinstance(hint, UnionType) else [hint]
        if all(isinstance(c, type) and c.__module__.startswith("separatrix") for c in classes):
            require(isinstance(value, hint), name)  # It has been checked as it was rebuilt.
        elif Shaped not in marks:
            require(conforms(value, hint), name)
        elif value is not None or type(None) not in get_args(get_args(hint)[0]):
            marks[Shaped].check(value, name, sizes)
        if Size in marks:
            sizes[marks[Size].letter] = value
    return sizes


@cache
def _hints(cls: type) -> dict[str, Any]:
    return get_type_hints(cls, include_extras=True)


def conforms(value: Any, hint: Any) -> bool:
    """Tell whether a value has this type as it stands, with no conversion."""
    try:
        converted = msgspec.convert(value, hint)
        # msgspec makes a list of any sequence.
        return _same_types(list(value) if get_origin(hint) is Sequence else value, converted)
    except (msgspec.ValidationError, UnicodeError):
        return False


def _same_types(given: Any, converted: Any) -> bool:
    """msgspec would also make a dataclass of a dict, which has not been through `from_fields`."""
    if given is converted or type(given) is not type(converted):
        return given is converted
    if isinstance(given, dict):
        return all(_same_types(given[key], item) for key, item in converted.items())
    return not isinstance(given, list | tuple) or all(map(_same_types, given, converted))
