"""The positions of a sparse row, for compiled loops."""

import numpy as np

from separatrix._core.types import Ints
from separatrix._runtime.jit import jit_inner


@jit_inner
def span(starts: Ints, row: int) -> range:
    """Return a CSR row's positions. Being unsigned, they need no test for a negative index."""
    return range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
