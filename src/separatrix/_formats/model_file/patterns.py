"""What a value from a model file must look like.

A pattern is None or a type; the name of a class that is not imported; a set of strings; a test;
a tuple of alternatives; `[p]`, a list of p; `{str: p}` or `{int: p}`, a dict of p; or a dict of
the keys that must be there.
"""

import math
import reprlib
from collections.abc import Collection
from typing import Any


class Invalid(Exception):
    """A field of a model file cannot be right."""


def require(condition: Any, what: str) -> None:
    if not condition:
        raise Invalid(f"{what} is not valid")


def require_known(names: Collection[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise Invalid(f"it holds an unknown {what}, {reprlib.repr(name)}")


def require_fields(names: Collection[str], wanted: Collection[str]) -> None:
    require_known(names, wanted, "field")
    for name in wanted:
        if name not in names:
            raise Invalid(f"{name} is missing")


def matches(value: Any, pattern: Any) -> bool:
    if pattern is None:
        return value is None
    if isinstance(pattern, type):
        return isinstance(value, pattern) and not (pattern is int and isinstance(value, bool))
    if isinstance(pattern, str):
        return type(value).__name__ == pattern
    if isinstance(pattern, set):
        return isinstance(value, str) and value in pattern
    if isinstance(pattern, tuple):
        return any(matches(value, option) for option in pattern)
    if isinstance(pattern, list):
        return isinstance(value, list) and all(matches(item, pattern[0]) for item in value)
    if isinstance(pattern, dict):
        return isinstance(value, dict) and _has_entries(value, pattern)
    return bool(pattern(value))


def _has_entries(value: dict[Any, Any], pattern: dict[Any, Any]) -> bool:
    keys, items = next(iter(pattern.items()))
    if isinstance(keys, type):
        return all(matches(key, keys) and matches(item, items) for key, item in value.items())
    return all(key in value and matches(value[key], pattern[key]) for key in pattern)


def is_count(value: Any) -> bool:
    return matches(value, int) and 0 <= value < 2**62


def is_finite(value: Any) -> bool:
    return isinstance(value, float) and math.isfinite(value)


def is_share(value: Any) -> bool:
    return matches(value, (int, float)) and 0 <= value <= 1


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float | None)


def is_text(value: Any) -> bool:
    """JSON can spell half of a surrogate pair, which no table holds and Polars cannot take."""
    return isinstance(value, str) and value.encode(errors="replace").decode() == value
