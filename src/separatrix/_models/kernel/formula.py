"""A kernel as compiled code sees it: a dot product or distance, and a transform of the result.

Compiled code cannot call a kernel object, and compiling it again for each kernel would take
seconds. So it branches on these codes, once for each tile of values.
"""

from typing import NamedTuple

# Base operations. DOT is a·b + coef0, and LOOKUP reads a precomputed matrix.
DOT, SQUARED_L2, L1, LOOKUP = range(4)
# Faster forms, which lose precision when norms are large: ‖a‖² + ‖b‖² − 2 a·b, and for
# sparse rows ‖b‖₁ plus what each stored entry of a adds to it.
SQUARED_L2_BY_DOT, L1_SPARSE = range(4, 6)
# ‖a − b‖², exactly, for the words of `integer_rows`. They take the place of the CSR indices.
SQUARED_L2_OF_INTEGERS = 6

# Transforms of a value t: t, t to the power `degree`, tanh t, and exp(−|t|).
IDENTITY, POWER, TANH, EXP = range(4)


class Formula(NamedTuple):
    """Rows are scaled so that γ = 1, except where they are kept exact, or as integers."""

    base_op: int
    transform: int
    degree: int = 0
    coef0: float = 0.0
    gamma: float = 1.0  # multiplies a distance
