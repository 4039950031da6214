"""The inner loops of kernel evaluation, written as explicit vectors.

A *panel* holds a few rows side by side, so that one vector has the same column of them all.
Numba's own loops neither keep a block of sums in registers nor interleave enough exponentials
to hide their latency. LLVM splits these vectors to fit any processor. No bounds are checked.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from separatrix._numerics.simd import distance, everywhere, magnitude, product

_WIDE = "+avx512f" in binding.get_host_cpu_features().flatten().split(",")
# Six rows by two registers: twelve sums, which with their operands fill sixteen registers.
HEIGHT, PANEL_BYTES = 6, 128 if _WIDE else 64
SQUARE = 8
_FUSED = ["contract"]
_INDEX = ir.IntType(64)


class _Vectors:
    """Loads and stores of `count` numbers of an array, by flat position."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any, count: int) -> None:
        self.data = context.make_array(kind)(context, builder, array).data
        self.type = ir.VectorType(context.get_value_type(kind.dtype), count)
        self._builder = builder

    def number(self, at: Any) -> Any:
        return self._builder.load(self._builder.gep(self.data, [at]))

    def load(self, at: Any) -> Any:
        return self._builder.load(self._pointer(at), align=1)

    def store(self, values: Any, at: Any) -> None:
        self._builder.store(values, self._pointer(at), align=1)

    def _pointer(self, at: Any) -> Any:
        return self._builder.bitcast(self._builder.gep(self.data, [at]), self.type.as_pointer())


def _lanes(array: Any) -> int:
    return int(8 * PANEL_BYTES // array.dtype.bitwidth)


def _block(term: Callable[[Any, Any, Any], Any]) -> Any:
    """Make the operation that compares HEIGHT rows of X with a panel, by summing `term`.

    The panel has a line for each column of X, and then one of offsets, which are added to the
    sums, as is each row's own offset. Row r's results go to out[r × stride :].
    """

    def typer(_: Any, X: Any, rows: Any, offsets: Any, panel: Any, out: Any, stride: Any) -> Any:
        def emit(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
            lanes = _lanes(out)
            data, index, own, lines, results = (
                _Vectors(context, b, kind, array, lanes)
                for kind, array in zip(signature.args[:5], arguments, strict=False)
            )
            width = cgutils.unpack_tuple(b, context.make_array(X)(context, b, arguments[0]).shape)[
                1
            ]
            starts = [b.mul(index.number(_INDEX(r)), width) for r in range(HEIGHT)]
            sums = [cgutils.alloca_once_value(b, lines.type(None)) for _ in starts]
            with cgutils.for_range(b, width) as column:
                line = lines.load(b.mul(column.index, _INDEX(lanes)))
                for start, total in zip(starts, sums, strict=True):
                    x = everywhere(b, data.number(b.add(start, column.index)), lanes)
                    b.store(b.fadd(b.load(total), term(b, x, line), flags=_FUSED), total)
            shared = lines.load(b.mul(width, _INDEX(lanes)))
            for r, total in enumerate(sums):
                offset = b.fadd(shared, everywhere(b, own.number(_INDEX(r)), lanes))
                results.store(b.fadd(b.load(total), offset), b.mul(_INDEX(r), arguments[5]))
            return context.get_dummy_value()

        return types.none(X, rows, offsets, panel, out, types.int64), emit

    return intrinsic(typer)


def _square(builder: Any, x: Any, values: Any) -> Any:
    difference = builder.fsub(x, values)
    return product(builder, difference, difference)


def _weighted_sum(_: Any, values: Any, weights: Any) -> Any:
    """Return Σ values × weights in float64. `values` is a whole number of panels long."""

    def emit(context: Any, b: Any, _signature: Any, arguments: Any) -> Any:
        lanes = _lanes(values)
        x, w = (
            _Vectors(context, b, *a, lanes) for a in zip((values, weights), arguments, strict=True)
        )
        length = context.make_array(values)(context, b, arguments[0]).nitems
        total = cgutils.alloca_once_value(b, w.type(None))
        with cgutils.for_range_slice(b, _INDEX(0), length, _INDEX(lanes)) as (at, _):
            wide = x.load(at) if x.type == w.type else b.fpext(x.load(at), w.type)
            b.store(b.fadd(b.load(total), product(b, wide, w.load(at)), flags=_FUSED), total)
        folded = b.load(total)
        while (half := folded.type.count // 2) > 0:
            places = ir.VectorType(ir.IntType(32), half)
            ends = (places(list(range(first, first + half))) for first in (0, half))
            folded = b.fadd(*(b.shuffle_vector(folded, folded, end) for end in ends))
        return b.extract_element(folded, _INDEX(0))

    return types.float64(values, weights), emit


def _transpose_square(_: Any, source: Any, stride: Any, target: Any, target_stride: Any) -> Any:
    """Set target[c × target_stride + r] to source[r × stride + c], for r and c below SQUARE."""

    def emit(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        x, out = (_Vectors(context, b, signature.args[k], arguments[k], SQUARE) for k in (0, 2))
        rows = [x.load(b.mul(_INDEX(r), arguments[1])) for r in range(SQUARE)]
        places = ir.VectorType(ir.IntType(32), SQUARE)
        for bit in (1, 2, 4):  # Each pass swaps one bit of the row with that of the column.
            low = places([SQUARE + c - bit if c & bit else c for c in range(SQUARE)])
            high = places([SQUARE + c if c & bit else c + bit for c in range(SQUARE)])
            rows = [
                b.shuffle_vector(rows[r & ~bit], rows[r | bit], high if r & bit else low)
                for r in range(SQUARE)
            ]
        for c, column in enumerate(rows):
            out.store(column, b.mul(_INDEX(c), arguments[3]))
        return context.get_dummy_value()

    return types.none(source, types.int64, target, types.int64), emit


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring array.flat[at] into the core's cache. Any position is safe."""

    def emit(context: Any, b: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, b, arguments[0]).data
        given = [b.bitcast(b.gep(data, [arguments[1]]), cgutils.voidptr_t)]
        given += [ir.IntType(32)(k) for k in (0, 2, 1)]  # To read, into the second cache, as data.
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        b.call(cgutils.get_or_insert_function(b.module, kind, "llvm.prefetch.p0"), given)
        return context.get_dummy_value()

    return types.none(array, types.int64), emit


def _power_series(degree: int) -> list[float]:
    """Return a polynomial near to the best for 2ʳ on [−½, ½], and exact at 0; top power first."""
    taylor = [math.log(2) ** k / math.factorial(k) for k in range(1, 20)]
    # Chebyshev economisation: only the terms that are dropped need to be approximated.
    tail = np.polynomial.Polynomial([0.0] * degree + taylor[degree:])
    short = tail.convert([-0.5, 0.5], np.polynomial.Chebyshev).truncate(degree)
    return [*np.add(taylor[:degree], short.convert(kind=np.polynomial.Polynomial).coef)[::-1], 1.0]


def _decay_all(_: Any, values: Any) -> Any:
    """Replace each t by exp(−|t|), to an absolute error of a few roundings of 1.

    With −|t| log₂ e = n + r, the result is a polynomial in r, times 2ⁿ from the exponent field.
    It works on two panels' length at a time, and so may run past the end by less than that.
    """

    def emit(context: Any, b: Any, _signature: Any, arguments: Any) -> Any:
        lanes, bits = 2 * _lanes(values), values.dtype.bitwidth
        # The cut-offs keep later products clear of denormal numbers, which are many times slower.
        degree, cutoff, fraction = {32: (5, 70.0, 23), 64: (11, 600.0, 52)}[bits]
        x, whole = _Vectors(context, b, values, arguments[0], lanes), ir.IntType(bits)
        integers = ir.VectorType(whole, lanes)

        def constant(value: float) -> Any:
            return x.type([float(value)] * lanes)

        # Adding this rounds to a whole number, and leaves it in the low bits.
        shifter = constant(1.5 * 2.0**fraction)
        length = context.make_array(values)(context, b, arguments[0]).nitems
        with cgutils.for_range_slice(b, _INDEX(0), length, _INDEX(lanes)) as (at, _):
            t = magnitude(b, x.load(at))
            power = b.fmul(t, constant(-1 / math.log(2)))
            shifted = b.fadd(power, shifter)
            r = b.fsub(power, b.fsub(shifted, shifter))
            series, *rest = map(constant, _power_series(degree))
            for coefficient in rest:
                series = b.fadd(product(b, series, r), coefficient, flags=_FUSED)
            exponent = b.shl(b.bitcast(shifted, integers), integers([fraction] * lanes))
            value = b.bitcast(b.add(b.bitcast(series, integers), exponent), x.type)
            x.store(b.select(b.fcmp_ordered("<", t, constant(cutoff)), value, constant(0)), at)
        return context.get_dummy_value()

    return types.none(values), emit


block_of_products = _block(product)
block_of_distances = _block(distance)
block_of_squares = _block(_square)
weighted_sum = intrinsic(_weighted_sum)
transpose_square = intrinsic(_transpose_square)
prefetch = intrinsic(_prefetch)
decay_all = intrinsic(_decay_all)
