"""Values as JSON, with their arrays set aside. Only the types named here can come back.

A JSON object is always a tag and its content, so no key of the user's can be mistaken for one.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from separatrix._errors import ModelFileError
from separatrix._storage.catalogue import form_named, form_of
from separatrix._storage.forms import require
from separatrix._types import Array


def encode(value: Any, arrays: dict[str, Array], path: str) -> Any:
    """Return `value` as JSON, and add its arrays to `arrays` under names that start with `path`."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays, f"{path}.{k}") for k, item in enumerate(items)]

    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(value)}
    if isinstance(value, list):
        return each(value)
    if isinstance(value, tuple):
        return {"tuple": each(value)}
    if isinstance(value, Mapping):
        return {"dict": each(list(item) for item in value.items())}
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "biuf":
            arrays[path] = value
            return {"array": path}
        if value.dtype.kind in "UOMm" and value.ndim == 1:
            cells = value.astype(np.int64) if value.dtype.kind in "Mm" else value
            dtype = "U" if value.dtype.kind == "U" else value.dtype.str
            return {"labels": [dtype, each(cells.tolist())]}
    if sparse.issparse(value):
        X = sparse.csr_array(value).sorted_indices()
        tag = "csr" if isinstance(value, sparse.sparray) else "csr_matrix"
        return {tag: each([X.data, X.indices, X.indptr, *X.shape])}
    if isinstance(value, np.random.RandomState):
        return {"random_state": each(value.get_state())}
    if (found := form_of(value)) is not None:
        name, form = found
        fields = {k: encode(v, arrays, f"{path}.{k}") for k, v in form.fields_of(value).items()}
        return {"object": [name, fields]}
    raise ModelFileError(
        f"A model file holds numbers and text, never code, so {path.removeprefix('model.')}"
        f" (a {type(value).__name__}) cannot be saved. Use pickle for such a model."
    )


def decode(node: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(node, list):
        return [decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    if tag == "object":
        name, fields = content
        return form_named(name).rebuild({k: decode(v, arrays) for k, v in fields.items()})
    content = decode(content, arrays)
    if tag in ("csr", "csr_matrix"):
        return _sparse(sparse.csr_array if tag == "csr" else sparse.csr_matrix, *content)
    if tag == "array":
        return arrays[content].copy()  # safetensors may give a read-only view.
    if tag == "labels":
        dtype, cells = content
        require(np.dtype(dtype).kind in "UOMm" and np.dtype(dtype).itemsize <= 8, "a label type")
        return np.array(cells, dtype)
    if tag == "random_state":
        state = np.random.RandomState()
        require(0 <= content[2] <= len(content[1]), "a random state")
        state.set_state(tuple(content))
        return state
    return {"float": float, "tuple": tuple, "dict": dict}[tag](content)


def _sparse(kind: Any, values: Array, columns: Array, starts: Array, *shape: int) -> Any:
    require(
        columns.dtype.kind == starts.dtype.kind == "i" and max(shape) < 2**31, "a sparse matrix"
    )
    require(bool(np.all(np.diff(starts) >= 0)), "a sparse matrix's rows")
    X = kind((values, columns, starts), shape)
    X.check_format(full_check=True)
    require(X.has_canonical_format, "a sparse matrix's indices")
    return X
