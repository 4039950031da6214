"""Bit casts between floats and integers, for compiled code. Numba has none that vectorises."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _bit_cast(source: Any, target: Any) -> Any:
    def typer(_context: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), emit

    return intrinsic(typer)


bits_of_float32 = _bit_cast(types.float32, types.int32)
bits_of_float64 = _bit_cast(types.float64, types.int64)
float32_of_bits = _bit_cast(types.int32, types.float32)
float64_of_bits = _bit_cast(types.int64, types.float64)
