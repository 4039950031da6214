"""What the linear solvers return."""

from typing import NamedTuple

import numpy as np

from separatrix._core.certificate import Certificate, StopReason
from separatrix._core.types import Floats


class Fit(NamedTuple):
    """A solution, in the units of X."""

    coef: Floats  # (scores, features)
    intercept: Floats  # (scores,)
    certificate: Certificate
    limit: StopReason | None  # what stopped the solver short of its tolerance, if anything
    history: Floats  # rows of an iteration and the gap there, or the objective if there is no gap
    multipliers: Floats | None = None  # one for each training row, if the verifier needs them


def history_from(values: Floats | list[float], first: int = 0) -> Floats:
    """Number the values of consecutive iterations."""
    return np.column_stack([np.arange(first, first + len(values)), values])


def padded(histories: list[Floats]) -> Floats:
    """Stack the values of several histories. One that ends early keeps its last value."""
    steps = np.arange(max(map(len, histories)))
    return np.array([history[:, 1].take(steps, mode="clip") for history in histories])
