"""From a table's raw columns to features, as `Preprocessor.transform` goes."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from separatrix._core.errors import ModelFileError
from separatrix._formats.onnx.algebra import product, ramps, scattered, unit_clipped
from separatrix._formats.onnx.tensors import (
    Port,
    Tensor,
    given,
    joined,
    op,
    places_in,
    refusing,
    where,
)
from separatrix._tables.cells import MISSING, OFTEN_MISSING, TRUTH, key_of
from separatrix._tables.columns.encoders import CategoryEncoder, NumberEncoder, SparseEncoder
from separatrix._tables.columns.spellings import number_of, padded, pattern_of
from separatrix._tables.columns.values import YES_NO, Column
from separatrix._tables.preprocessor import Preprocessor
from separatrix._tables.table import listing


def encoded(preprocessor: Preprocessor, na: Sequence[str]) -> tuple[list[Port], Tensor]:
    """Return the inputs, in the order of the columns, and the features that they make.

    `na` holds the user's own spellings of a missing value.
    """
    if dates := [column.name for column in preprocessor.columns if column.kind == "date"]:
        raise ModelFileError(
            f"ONNX cannot parse dates, and the model reads them from {listing(dates)}. Leave"
            " dates out with --drop, or write them as numbers, and train again."
        )
    own = {key_of(spelling) for spelling in na}
    inputs, blocks, numbers, encoders, start = [], [], [], [], 0
    # Where each feature belongs: those of the blocks, then the numbers, then their flags.
    places: list[int] = []
    value_places: list[int] = []
    flag_places: list[int] = []
    for column, encoder in zip(preprocessor.columns, preprocessor.encoders, strict=True):
        stop = start + len(encoder.names(""))
        if isinstance(encoder, NumberEncoder):
            inputs.append(given(column.name, object if column.dialect == YES_NO else np.float64))
            cells = inputs[-1].tensor.new_axis()
            numbers.append(_truths(column, cells, own) if column.dialect == YES_NO else cells)
            encoders.append(encoder)
            value_places.append(start)
            flag_places += range(start + 1, stop)
        elif isinstance(encoder, CategoryEncoder):
            inputs.append(given(column.name, object))
            blocks.append(_indicators(column, encoder, inputs[-1].tensor.new_axis(), own))
            places += range(start, stop)
        else:
            assert isinstance(encoder, SparseEncoder)
            inputs.append(given(f"{column.name}_indices", np.int64, "pairs"))
            inputs.append(given(f"{column.name}_values", np.float64, "pairs"))
            blocks.append(_spread_out(encoder, inputs[-2].tensor, inputs[-1].tensor))
            places += range(start, stop)
        start = stop
    if numbers:  # They go together, so that a wide table makes few operators.
        blocks += _scaled(encoders, joined(numbers), own)
    return inputs, joined(blocks).take(np.argsort(places + value_places + flag_places))


def _matches(text: Tensor, keys: Collection[str]) -> Tensor:
    return op("RegexFullMatch", text, pattern=pattern_of(keys))


def _truths(column: Column, text: Tensor, own: set[str]) -> Tensor:
    truth = {**TRUTH, "0": 0.0, "1": 1.0}
    no, yes = (_matches(text, [key for key in truth if truth[key] == x]) for x in (0, 1))
    missing = _matches(text, own | MISSING | OFTEN_MISSING)
    message = f"Column {column.name!r} holds a cell that is not yes or no"
    return refusing(where(missing, np.nan, yes.floats()), ~(no | yes | missing), message)


def _scaled(encoders: Sequence[NumberEncoder], X: Tensor, own: set[str]) -> list[Tensor]:
    """Return the columns' values, and the flags of those that have one."""
    missing = op("IsNaN", X)
    for code in sorted(number for key in own if (number := number_of(key)) is not None):
        missing |= X.equals(code)
    X = where(missing, [e.fill for e in encoders], X)
    X = refusing(X, op("IsInf", X), "A column of numbers holds an infinite value")
    if curves := {j: e.curve for j, e in enumerate(encoders) if e.curve.size}:
        # A curve is its first height, and then a ramp from each point to the next.
        owners = np.concatenate([np.full(curve.shape[1] - 1, j) for j, curve in curves.items()])
        low, base = np.hstack([curve[:, :-1] for curve in curves.values()])
        high, top = np.hstack([curve[:, 1:] for curve in curves.values()])
        shape = len(encoders), len(owners)
        rises = sparse.csr_array((top - base, (owners, np.arange(len(owners)))), shape)
        starts = [e.curve[1, 0] if e.curve.size else 0.0 for e in encoders]
        heights = product(ramps(X.take(owners), low, high), rises) + np.array(starts)
        X = where([bool(e.curve.size) for e in encoders], heights, X)
    X = (X - np.array([e.centre for e in encoders])) / np.array([e.scale for e in encoders])
    if any(clips := [e.clip for e in encoders]):
        X = where(clips, unit_clipped(X), X)
    return [X, missing.take(np.flatnonzero([e.flag for e in encoders])).floats()]


def _indicators(column: Column, encoder: CategoryEncoder, text: Tensor, own: set[str]) -> Tensor:
    missing = _matches(text, own | MISSING | (OFTEN_MISSING - {*encoder.levels, *encoder.rare}))
    if column.dialect == "NA" and "na" not in own:
        missing &= ~op("RegexFullMatch", text, pattern=padded("NA"))
    parts = []
    pooled = 1.0 - missing.floats()
    if encoder.levels:
        parts.append(
            (joined([_matches(text, [key]) for key in encoder.levels]) & ~missing).floats()
        )
        pooled -= parts[0].sum().new_axis()
    kept = [*[True] * len(encoder.levels), bool(encoder.rare), encoder.flag]
    return joined([*parts, pooled, missing.floats()]).take(np.flatnonzero(kept)[encoder.baseline :])


def _spread_out(encoder: SparseEncoder, indices: Tensor, values: Tensor) -> Tensor:
    d = len(encoder.indices)
    values = refusing(values, op("IsNaN", values) | op("IsInf", values), "A value is not finite")
    # Indices that training never saw go to one more column, which is then dropped.
    X = scattered(values, places_in(encoder.indices.tolist(), indices, d), d + 1)
    X = op("Slice", X, [0], [d], [1])
    X = (X - encoder.centre if len(encoder.centre) else X) / encoder.scale
    return unit_clipped(X) if encoder.clip else X
