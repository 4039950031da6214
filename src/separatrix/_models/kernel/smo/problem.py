"""The SVM's dual, with signed multipliers β:

maximise yᵀβ − ½ βᵀKβ   subject to   lo ≤ β ≤ hi,  Σ β = 0.
"""

from typing import NamedTuple

import numpy as np

from separatrix._core.types import Floats, Ints


class Dual(NamedTuple):
    """The problem and the current point."""

    data_rows: Ints  # where each row of the problem is in the data
    lo: Floats
    hi: Floats
    beta: Floats
    g: Floats  # the gradient, y − Kβ


def start_dual(index: Ints, y: Floats, U: Floats) -> Dual:
    """Return the problem at β = 0."""
    bound = y * U
    return Dual(index, np.minimum(bound, 0.0), np.maximum(bound, 0.0), np.zeros(len(y)), y.copy())
