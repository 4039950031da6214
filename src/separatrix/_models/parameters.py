"""Checks of an estimator's arguments, with messages that say what is allowed."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from separatrix._core.errors import ParameterError


@dataclass(frozen=True)
class Rule:
    """The values that an argument may take. Join rules with `|`."""

    words: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.words} or {other.words}", lambda v: self.allows(v) or other.allows(v))


def one_of(*options: str) -> Rule:
    return Rule(", ".join(map(repr, options)), lambda v: isinstance(v, str) and v in options)


def number(words: str, test: Callable[[Any], bool]) -> Rule:
    return Rule(words, lambda v: isinstance(v, Real) and not isinstance(v, bool) and test(v))


def whole(least: int) -> Rule:
    return number(f"a whole number from {least}", lambda v: v >= least and isinstance(v, Integral))


def list_of(rule: Rule) -> Rule:
    def allows(values: Any) -> bool:
        cells = np.array(values, dtype=object)
        return cells.ndim == 1 and len(cells) > 0 and all(map(rule.allows, cells))

    return Rule(f"a list, each {rule.words}", allows)


NONE = Rule("None", lambda v: v is None)
FLAG = Rule("True or False", lambda v: isinstance(v, bool | np.bool_))
FINITE = number("a finite number", math.isfinite)
POSITIVE = number("a number above 0", lambda v: 0 < v < math.inf)
POSITIVE_OR_INFINITE = number("a number above 0, or inf", lambda v: v > 0)
NOT_NEGATIVE = number("a number from 0", lambda v: 0 <= v < math.inf)


def _is_folds(value: Any) -> bool:
    if isinstance(value, list | tuple):  # A generator cannot be looked at without using it up.
        return all(isinstance(fold, list | tuple) and len(fold) == 2 for fold in value)
    return not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable))


# Arguments that mean the same in every estimator that has them.
_COMMON = {
    "class_weight": NONE | one_of("balanced") | Rule("a dict", lambda v: isinstance(v, Mapping)),
    "max_time": NONE | POSITIVE_OR_INFINITE,
    "n_jobs": NONE | number("a whole number but 0", lambda v: isinstance(v, Integral) and v != 0),
    "random_state": NONE
    | number("a whole number from 0 to 2**32 - 1", lambda v: whole(0).allows(v) and v < 2**32)
    | Rule("a RandomState", lambda v: isinstance(v, np.random.RandomState)),
    "verbose": FLAG | whole(0),
    "cv": NONE | whole(2) | Rule("a splitter or a list of folds", _is_folds),
    "scoring": NONE | Rule("a scorer or its name", lambda v: isinstance(v, str) or callable(v)),
    "fit_intercept": FLAG,
    "warm_start": FLAG,
    "shuffle": FLAG,
}


def common(*names: str) -> dict[str, Rule]:
    return {name: _COMMON[name] for name in names}


def check_parameters(owner: str, params: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    """Raise `ParameterError` at the first of `params` that breaks its rule."""
    for name, rule in rules.items():
        if name in params and not rule.allows(params[name]):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {rule.words}."
                f" Got {params[name]!r} instead."
            )
