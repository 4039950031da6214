"""Floats as integers, for compiled code. Numba has no bit cast that vectorises."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _bit_cast(source: Any, target: Any) -> Any:
    def typer(_context: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), emit

    return intrinsic(typer)


def _sort_key(_context: Any, value: Any, index: Any, mask: Any) -> Any:
    """Return an integer of the float's width that sorts as it does, with `index` in `mask`."""
    bits = value.bitwidth

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        int_type = ir.IntType(bits)
        pattern = builder.bitcast(arguments[0], int_type)
        # Negative floats sort backwards, so all their bits but the sign are flipped.
        flips = builder.lshr(builder.ashr(pattern, int_type(bits - 1)), int_type(1))
        high = builder.and_(builder.xor(pattern, flips), builder.not_(arguments[2]))
        return builder.or_(high, arguments[1])

    integer = types.Integer.from_bitwidth(bits)
    return integer(value, integer, integer), emit


sort_key = intrinsic(_sort_key)
bits_of_float64 = _bit_cast(types.float64, types.int64)
float64_of_bits = _bit_cast(types.int64, types.float64)
