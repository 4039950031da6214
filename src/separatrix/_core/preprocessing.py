"""How a model wants a table's columns turned into features."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

# "standard": mean 0 and variance 1. "ranks": the same, after a skewed column has been replaced by
# its ranks. "unit": from 0 to 1. "raw": as it is.
Scaling: TypeAlias = Literal["standard", "ranks", "unit", "raw"]


@dataclass(frozen=True)
class Preprocessing:
    scaling: Scaling = "standard"
    drop_first: bool = False  # whether a category's first level gets no one-hot column
