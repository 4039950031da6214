"""A model's columns, summed up so that hundreds take no more room than ten."""

from collections.abc import Mapping

from separatrix._report.terminal import LEAST_IMPORTANCE
from separatrix._tables.preprocessor import Preprocessor

_MAX_BARS = 16
_LEFT_OUT = {
    "dropped as asked": "As asked.",
    "empty": "Every cell is empty.",
    "constant": "Every cell is the same.",
    "an id": "Looks like an id.",
    "an id or free text": "Looks like an id or free text.",
}


def most_important(importance: Mapping[str, float]) -> dict[str, float]:
    """Keep the first of the ranked columns, but none whose importance prints as nothing."""
    first = list(importance.items())[:_MAX_BARS]
    return {name: value for name, value in first if value >= LEAST_IMPORTANCE}


def column_groups(
    preprocessor: Preprocessor, dropped: Mapping[str, str]
) -> dict[tuple[str, str], list[str]]:
    """Return the columns that were treated alike, under a heading and a remark."""
    groups: dict[tuple[str, str], list[str]] = {}
    for spec, encoder in preprocessor:
        groups.setdefault(encoder.describe(spec), []).append(spec.name)
    groups = dict(sorted(groups.items()))
    for name, reason in dropped.items():
        groups.setdefault(("Left out", _LEFT_OUT.get(reason, f"It is {reason}.")), []).append(name)
    return groups
