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


def _key_of(_context: Any, value: Any, index: Any, mask: Any) -> Any:
    """Return an integer of the float's width that sorts as it does, with `index` in `mask`."""
    bits = value.bitwidth

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        whole = ir.IntType(bits)
        pattern = builder.bitcast(arguments[0], whole)
        # Negative floats sort backwards, so all their bits but the sign are flipped.
        flips = builder.lshr(builder.ashr(pattern, whole(bits - 1)), whole(1))
        high = builder.and_(builder.xor(pattern, flips), builder.not_(arguments[2]))
        return builder.or_(high, arguments[1])

    integer = types.Integer.from_bitwidth(bits)
    return integer(value, integer, integer), emit


key_of = intrinsic(_key_of)
bits_of_float32 = _bit_cast(types.float32, types.int32)
bits_of_float64 = _bit_cast(types.float64, types.int64)
float32_of_bits = _bit_cast(types.int32, types.float32)
float64_of_bits = _bit_cast(types.int64, types.float64)
