"""Dask arrays as blocks of whole rows."""

import copy
import math
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from separatrix._core.errors import DataError
from separatrix._core.types import Array
from separatrix._runtime.cluster.blocks import Blocks


def is_dask(value: Any) -> bool:
    """Tell a Dask collection of any kind, without importing Dask."""
    return hasattr(value, "__dask_graph__")


def by_rows(X: Any) -> Any:
    """Return a Dask array with all the columns in each block."""
    import dask.array as da

    if not isinstance(X, da.Array):
        raise DataError(f"X is a Dask {type(X).__name__}. Give an array: X.to_dask_array().")
    if X.ndim != 2 or not X.shape[1] > 0:
        raise DataError(f"X has the shape {X.shape}. Give rows of a known number of columns.")
    return X.rechunk({1: -1})


def row_blocks(X: Any, y: Any, sample_weight: Any) -> Blocks[tuple[int, Any, Any, Any]]:
    """Return each block of X as its index, its rows, their labels and their weights."""
    from dask import delayed

    X = by_rows(X)
    given = {"y": y, "sample_weight": sample_weight}
    vectors = {name: _vector(value) for name, value in given.items()}
    if math.isnan(X.shape[0]) and not all(_may_share_chunks(X, v) for v in vectors.values()):
        X = X.copy().compute_chunk_sizes()
    columns = [_chunked_like(X, vector, name) for name, vector in vectors.items()]
    parts = zip(range(X.numblocks[0]), X.to_delayed().ravel(), *columns, strict=True)
    return Blocks([delayed(_as_tuple)(*part) for part in parts], on_dask=True)


def mapped(X: Any, function: Callable[[Any], Array], empty: Array) -> Any:
    """Return the lazy array of `function` of each block. `empty` is its result for no rows."""
    from dask import delayed

    name = uuid.uuid4().hex
    # A copy, so that fitting the model again does not change what is yet to be computed.
    shared = delayed(copy.deepcopy(function), name=f"model-{name}", traverse=False)
    return by_rows(X).map_blocks(
        _unless_empty,
        shared,
        empty,
        name=f"predict-{name}",
        chunks=(X.chunks[0], *((size,) for size in empty.shape[1:])),
        drop_axis=1 if empty.ndim == 1 else [],
        meta=empty,
    )


def _unless_empty(block: Any, function: Callable[[Any], Array], empty: Array) -> Array:
    if isinstance(block, list):
        (block,) = block
    return function(block) if block.shape[0] else empty


def _as_tuple(*parts: Any) -> tuple[Any, ...]:
    return parts


def _vector(value: Any) -> Any:
    if is_dask(value):
        return value.to_dask_array() if hasattr(value, "to_dask_array") else value
    return value if value is None or np.isscalar(value) else np.asarray(value)


def _may_share_chunks(X: Any, vector: Any) -> bool:
    """Blocks of unknown length are paired as they come, and their lengths checked later."""
    if not is_dask(vector):
        return np.ndim(vector) == 0
    return math.isnan(vector.shape[0]) and vector.numblocks[0] == X.numblocks[0]


def _chunked_like(X: Any, vector: Any, name: str) -> list[Any]:
    import dask.array as da

    if getattr(vector, "ndim", 0) == 0:
        return [vector] * X.numblocks[0]
    if vector.ndim != 1:
        raise DataError(f"{name} has the shape {vector.shape}. Give one value a row.")
    if not math.isnan(X.shape[0]):
        if math.isnan(vector.shape[0]):
            vector = vector.copy().compute_chunk_sizes()
        if len(vector) != len(X):
            raise DataError(f"X has {len(X)} rows and {name} has {len(vector)}. Give one a row.")
        cut = X.chunks[:1]
        vector = vector.rechunk(cut) if is_dask(vector) else da.from_array(vector, cut)
    return list(vector.to_delayed())
