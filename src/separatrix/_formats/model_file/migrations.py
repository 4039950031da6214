"""From a file of any earlier format to the present one.

The stored classes know the present format alone. To add, rename or remove a field, or change its
meaning, append a function to `UPGRADES`, which raises the format's number by one.
"""

from collections.abc import Callable
from typing import Any

from separatrix._core.types import Array

# Entry n − 1 takes the JSON of a model in format n, and returns that of format n + 1. It changes
# the tensors in place.
UPGRADES: list[Callable[[Any, dict[str, Array]], Any]] = []


def current_format() -> int:
    return 1 + len(UPGRADES)


def upgraded(node: Any, arrays: dict[str, Array], format_number: int) -> Any:
    for upgrade in UPGRADES[format_number - 1 :]:
        node = upgrade(node, arrays)
    return node
