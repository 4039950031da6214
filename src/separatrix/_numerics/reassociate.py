"""Floating-point addition that LLVM may reassociate, so that a sum in a loop vectorises.

The order is fixed when a loop is compiled, so its result is the same in every run.
"""

from typing import Any

from numba.extending import intrinsic


def _plus(_context: Any, total: Any, term: Any) -> Any:
    """Return total + term, in the type of `total`."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=["reassoc", "contract", "nsz"])

    return total(total, total), emit


plus = intrinsic(_plus)
