"""The restricted machine in float32, laid out for products that skip a batch's zeros.

On a small batch, BLAS would also spend much of its time repacking W.
"""

from typing import Self

import numpy as np

from separatrix._core.types import Floats
from separatrix._models.boltzmann.machine import Machine
from separatrix._models.boltzmann.restricted import RestrictedMachine
from separatrix._numerics.aligned import aligned_zeros
from separatrix._numerics.masked_product import add_masked_product
from separatrix._numerics.simd import LANE_BYTES
from separatrix._runtime.jit import jit

LANES = LANE_BYTES // 4
_CACHE_LINE = 16  # in numbers
# A padding unit with this bias is never on, so it adds nothing to any sum or gradient.
_OFF = -1e30
# Past this many rows in a batch, the operands leave the cache and BLAS wins.
_MAX_ROWS = 256


class PaddedRBM(RestrictedMachine):
    """The hidden layer is padded to a whole number of SIMD vectors, and one cache line more.

    That line makes the stride odd, so that a column of vectors spreads over all of the cache.
    """

    def __init__(self, inputs: int, labels: int, hidden: int) -> None:
        Machine.__init__(self, inputs, labels, hidden)
        width = -(-hidden // LANES) * LANES + _CACHE_LINE
        size = (self.visible + 1) * width + self.visible
        self._lay_out(aligned_zeros((size,), np.float32), width)

    @classmethod
    def of(cls, source: RestrictedMachine) -> Self:
        padded = cls(source.inputs, source.labels, source.hidden)
        padded.hidden_bias[:] = _OFF
        copy_parameters(source, padded)
        return padded

    def _add_product(self, S: Floats, M: Floats, out: Floats) -> None:
        if min(S.shape) > _MAX_ROWS:
            out += S @ M
        else:
            transposed = not S.flags.c_contiguous
            _add_product(transposed, np.ascontiguousarray(S.T) if transposed else S, M, out)


def copy_parameters(source: RestrictedMachine, target: RestrictedMachine) -> None:
    hidden = source.hidden
    target.weights[:, :hidden] = source.weights[:, :hidden]
    target.hidden_bias[:hidden] = source.hidden_bias[:hidden]
    target.visible_bias[:] = source.visible_bias


@jit
def _add_product(transposed: bool, S: Floats, M: Floats, out: Floats) -> None:
    (m, n), zero = out.shape, np.int64(0)
    add_masked_product(
        transposed, m, n, len(M), (S, zero, S.shape[1]), (M, zero, n), (out, zero, n)
    )
