"""The micro-kernels of kernel evaluation, written as explicit SIMD vectors.

As in a BLAS, a *panel* packs a few rows side by side, so that one vector has the same column of
them all. Numba's own loops do not keep a block of sums in registers. LLVM splits these vectors to
fit any processor. No bounds are checked.
"""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

from separatrix._numerics.simd import FUSED, INDEX, VectorAccess, broadcast, distance, product

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_AVX512 = "+avx512bw" in _FEATURES.split(",")
# Whether one instruction multiplies pairs of 16-bit integers, and adds each pair's products.
HAS_PAIR_PRODUCTS = "+avx2" in _FEATURES.split(",")
# Six rows by two registers: twelve sums, which with their operands fill sixteen registers.
HEIGHT, PANEL_BYTES = 6, 128 if _AVX512 else 64
# The side of a block that is transposed in registers.
SQUARE = 8


def lanes_of(array: Any) -> int:
    """Return the rows that a panel holds, for an array of this Numba type."""
    return int(8 * PANEL_BYTES // array.dtype.bitwidth)


def _block(term: Callable[[Any, Any, Any], Any]) -> Any:
    """Make the operation that compares HEIGHT rows of X with a panel, by summing `term`.

    The panel has a vector for each column of X, and then one of offsets, which are added to the
    sums, as is each row's own offset. Row r's results go to out[r × stride :].
    """

    def typer(_: Any, X: Any, rows: Any, offsets: Any, panel: Any, out: Any, stride: Any) -> Any:
        def emit(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
            lanes = lanes_of(out)
            data, index, row_offsets, packed, results = (
                VectorAccess(context, b, kind, array, lanes)
                for kind, array in zip(signature.args[:5], arguments, strict=False)
            )
            _, width = cgutils.unpack_tuple(b, data.array.shape)
            starts = [b.mul(index.scalar(INDEX(r)), width) for r in range(HEIGHT)]
            sums = [cgutils.alloca_once_value(b, packed.type(None)) for _ in starts]
            with cgutils.for_range(b, width) as column:
                vector = packed.load(b.mul(column.index, INDEX(lanes)))
                for start, total in zip(starts, sums, strict=True):
                    x = broadcast(b, data.scalar(b.add(start, column.index)), lanes)
                    b.store(b.fadd(b.load(total), term(b, x, vector), flags=FUSED), total)
            panel_offsets = packed.load(b.mul(width, INDEX(lanes)))
            for r, total in enumerate(sums):
                offset = b.fadd(panel_offsets, broadcast(b, row_offsets.scalar(INDEX(r)), lanes))
                results.store(b.fadd(b.load(total), offset), b.mul(INDEX(r), arguments[5]))
            return context.get_dummy_value()

        return types.none(X, rows, offsets, panel, out, types.int64), emit

    return intrinsic(typer)


def _block_of_integers(
    _: Any, words: Any, width: Any, rows: Any, panel: Any, out: Any, stride: Any
) -> Any:
    """Like `block_of_products`, for rows of `width` words: pairs of int16, and then an offset.

    It needs `HAS_PAIR_PRODUCTS`. The sums are int32, which may wrap around on the way.
    """
    lanes, name = (16, "avx512.pmaddw.d.512") if _AVX512 else (8, "avx2.pmadd.wd")
    across = range(0, PANEL_BYTES // 4, lanes)  # a panel's vectors

    def emit(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        data, index, packed, results = (
            VectorAccess(context, b, signature.args[k], arguments[k], lanes) for k in (0, 2, 3, 4)
        )
        pairs, last = ir.VectorType(ir.IntType(16), 2 * lanes), b.sub(arguments[1], INDEX(1))
        kind = ir.FunctionType(packed.type, [pairs, pairs])
        multiply = cgutils.get_or_insert_function(b.module, kind, f"llvm.x86.{name}")
        starts = [b.mul(index.scalar(INDEX(r)), arguments[1]) for r in range(HEIGHT)]

        def operands(column: Any) -> Iterator[tuple[Any, Any]]:
            first = b.mul(column, INDEX(across.stop))
            vectors = [packed.load(b.add(first, INDEX(at))) for at in across]
            for start in starts:
                x = broadcast(b, data.scalar(b.add(start, column)), lanes)
                yield from ((x, vector) for vector in vectors)

        sums = [cgutils.alloca_once_value(b, b.add(*both)) for both in operands(last)]
        with cgutils.for_range(b, last) as column:
            for total, both in zip(sums, operands(column.index), strict=True):
                term = b.call(multiply, [b.bitcast(each, pairs) for each in both])
                b.store(b.add(b.load(total), term), total)
        for k, total in enumerate(sums):
            row, vector = divmod(k, len(across))
            at = b.add(b.mul(INDEX(row), arguments[5]), INDEX(across[vector]))
            results.store(b.sitofp(b.load(total), results.type), at)
        return context.get_dummy_value()

    def skip(context: Any, *_: Any) -> Any:
        return context.get_dummy_value()

    signature = types.none(words, types.int64, rows, panel, out, types.int64)
    return signature, emit if HAS_PAIR_PRODUCTS else skip


def _square(builder: Any, x: Any, values: Any) -> Any:
    difference = builder.fsub(x, values)
    return product(builder, difference, difference)


def _weighted_sum(_: Any, values: Any, weights: Any) -> Any:
    """Return Σ values × weights in float64. `values` is a whole number of panels long."""

    def emit(context: Any, b: Any, _signature: Any, arguments: Any) -> Any:
        lanes = lanes_of(values)
        x = VectorAccess(context, b, values, arguments[0], lanes)
        w = VectorAccess(context, b, weights, arguments[1], lanes)
        total = cgutils.alloca_once_value(b, w.type(None))
        with cgutils.for_range_slice(b, INDEX(0), x.array.nitems, INDEX(lanes)) as (at, _):
            wide = x.load(at) if x.type == w.type else b.fpext(x.load(at), w.type)
            b.store(b.fadd(b.load(total), product(b, wide, w.load(at)), flags=FUSED), total)
        folded = b.load(total)
        while (half := folded.type.count // 2) > 0:
            mask = ir.VectorType(ir.IntType(32), half)
            halves = (mask(list(range(first, first + half))) for first in (0, half))
            folded = b.fadd(*(b.shuffle_vector(folded, folded, mask_half) for mask_half in halves))
        return b.extract_element(folded, INDEX(0))

    return types.float64(values, weights), emit


def _transpose_square(_: Any, source: Any, stride: Any, target: Any, target_stride: Any) -> Any:
    """Set target[c × target_stride + r] to source[r × stride + c], for r and c below SQUARE."""

    def emit(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        x, out = (VectorAccess(context, b, signature.args[k], arguments[k], SQUARE) for k in (0, 2))
        rows = [x.load(b.mul(INDEX(r), arguments[1])) for r in range(SQUARE)]
        mask = ir.VectorType(ir.IntType(32), SQUARE)
        for bit in (1, 2, 4):  # Each pass swaps one bit of the row with that of the column.
            low = mask([SQUARE + c - bit if c & bit else c for c in range(SQUARE)])
            high = mask([SQUARE + c if c & bit else c + bit for c in range(SQUARE)])
            rows = [
                b.shuffle_vector(rows[r & ~bit], rows[r | bit], high if r & bit else low)
                for r in range(SQUARE)
            ]
        for c, column in enumerate(rows):
            out.store(column, b.mul(INDEX(c), arguments[3]))
        return context.get_dummy_value()

    return types.none(source, types.int64, target, types.int64), emit


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring array.flat[at] into the processor's cache. Any index is safe."""

    def emit(context: Any, b: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, b, arguments[0]).data
        given = [b.bitcast(b.gep(data, [arguments[1]]), cgutils.voidptr_t)]
        given += [ir.IntType(32)(k) for k in (0, 2, 1)]  # To read, into L2, as data.
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        b.call(cgutils.get_or_insert_function(b.module, kind, "llvm.prefetch.p0"), given)
        return context.get_dummy_value()

    return types.none(array, types.int64), emit


block_of_products = _block(product)
block_of_l1 = _block(distance)
block_of_squared_l2 = _block(_square)
block_of_integers = intrinsic(_block_of_integers)
weighted_sum = intrinsic(_weighted_sum)
transpose_square = intrinsic(_transpose_square)
prefetch = intrinsic(_prefetch)
