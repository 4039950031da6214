"""An explicit SIMD vector of 256 bytes, for compiled loops that must keep a sum in registers.

LLVM vectorises a loop over an array well, but will not hold a short array in registers across
an outer loop. These operations say so directly, and LLVM splits them to fit any processor.
They address C-ordered arrays by flat index, and check no bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANE_BYTES = 256
INDEX = ir.IntType(64)
# The flag that lets LLVM fuse a multiplication with an addition.
FUSED = ["contract"]


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        count = 8 * LANE_BYTES // lanes.dtype.bitwidth
        super().__init__(manager, lanes, ir.VectorType(element, count))


register_model(_Lanes)(_LanesModel)


class VectorAccess:
    """Emits loads and stores of `count` numbers of an array, by flat index."""

    def __init__(self, context: Any, builder: Any, array_type: Any, array: Any, count: int) -> None:
        self.array = context.make_array(array_type)(context, builder, array)
        self.type = ir.VectorType(context.get_value_type(array_type.dtype), count)
        self._builder, self._data = builder, self.array.data

    def scalar(self, at: Any) -> Any:
        return self._builder.load(self._builder.gep(self._data, [at]))

    def load(self, at: Any) -> Any:
        return self._builder.load(self._pointer(at), align=1)

    def store(self, values: Any, at: Any) -> None:
        self._builder.store(values, self._pointer(at), align=1)

    def _pointer(self, at: Any) -> Any:
        return self._builder.bitcast(self._builder.gep(self._data, [at]), self.type.as_pointer())


def _zero_lanes(_context: Any, like: Any) -> Any:
    """Return zeros of the element type of the array `like`."""

    def emit(context: Any, _builder: Any, signature: Any, _arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _Lanes(like.dtype)(like), emit


def _accumulator(term: Callable[[Any, Any, Any], Any]) -> Any:
    """Make the operation (total, x, array, at) → total + term(x, array.flat[at : at + lanes])."""

    def typer(_context: Any, total: Any, x: Any, array: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            total_value, x_value, array_value, position = arguments
            lanes = total_value.type.count
            values = VectorAccess(context, builder, array, array_value, lanes).load(position)
            xs = broadcast(builder, x_value, lanes)
            return builder.fadd(total_value, term(builder, xs, values), flags=FUSED)

        return total(total, array.dtype, array, types.int64), emit

    return intrinsic(typer)


def broadcast(builder: Any, x: Any, count: int) -> Any:
    """Return a vector with x in every lane."""
    index = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(x.type, count)(None), x, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, count)(None))


def absolute(builder: Any, values: Any) -> Any:
    vector = values.type
    name = f"llvm.fabs.v{vector.count}{vector.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector]), name
    )
    return builder.call(function, [values])


def product(builder: Any, x: Any, values: Any) -> Any:
    return builder.fmul(x, values, flags=FUSED)


def distance(builder: Any, x: Any, values: Any) -> Any:
    return absolute(builder, builder.fsub(x, values))


def _l1_change(builder: Any, x: Any, values: Any) -> Any:
    """|x − v| − |v|: what x adds to the distance of v from a row that is otherwise zero."""
    return builder.fsub(distance(builder, x, values), absolute(builder, values))


def _store_lanes(_context: Any, total: Any, array: Any, at: Any) -> Any:
    """Set array.flat[at : at + lanes] to `total`."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        total_value, array_value, position = arguments
        target = VectorAccess(context, builder, array, array_value, total_value.type.count)
        target.store(total_value, position)
        return context.get_dummy_value()

    return types.none(total, array, types.int64), emit


zero_lanes = intrinsic(_zero_lanes)
add_scaled = _accumulator(product)
add_l1_change = _accumulator(_l1_change)
store_lanes = intrinsic(_store_lanes)
