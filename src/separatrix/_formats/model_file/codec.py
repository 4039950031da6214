"""Values as JSON, with their arrays set aside. Only the types named here can come back.

A JSON object is always a tag and its content, so no key of the user's can be mistaken for one.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from separatrix._core.errors import ModelFileError
from separatrix._core.types import Array
from separatrix._formats.model_file.schema import (
    CLASSES,
    INTEGERS,
    Count,
    Scalar,
    conforms,
    from_fields,
    require,
    require_known,
    to_fields,
)

# A few bytes can declare an empty array of any length, or pad short labels to a long one's width.
_LONGEST_AXIS, _MOST_CHARACTERS = 2**31, 2**26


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
    if isinstance(value, tuple | range):
        return {"tuple": each(value)}
    if isinstance(value, Mapping):
        # Name each tensor after its key, if that is sure to be unique.
        names = [k if isinstance(k, str) and k.isidentifier() else i for i, k in enumerate(value)]
        pairs = zip(names, value.items(), strict=True)
        return {"dict": [[encode(v, arrays, f"{path}.{k}") for v in pair] for k, pair in pairs]}
    if hasattr(value, "to_numpy"):  # a parameter given as a pandas or Polars series
        value = value.to_numpy()
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "biuf" and value.dtype.itemsize <= 8:
            arrays[path] = value
            return {"array": path}
        if value.dtype.kind in "UOMm" and value.ndim == 1:
            cells = value.astype(np.int64) if value.dtype.kind in "Mm" else value
            dtype = "U" if value.dtype.kind == "U" else value.dtype.str
            return {"labels": [dtype, each(cells.tolist())]}
    if sparse.issparse(value):
        X = sparse.csr_array(value, copy=True)
        X.sum_duplicates()
        return {"csr": each([X.data, X.indices, X.indptr, *X.shape])}
    if isinstance(value, np.random.RandomState) and _is_mersenne(value):
        return {"random_state": each(value.get_state())}
    if (found := to_fields(value)) is not None:
        name, fields = found
        return {"object": [name, {k: encode(v, arrays, f"{path}.{k}") for k, v in fields.items()}]}
    raise ModelFileError(
        f"A model file holds only plain numbers and text, so {path.removeprefix('model.')}"
        f" (a {type(value).__name__}) cannot be saved. Use pickle for such a model."
    )


def _is_mersenne(state: Any) -> bool:
    return bool(state.get_state(legacy=False)["bit_generator"] == "MT19937")


def decode(node: Any, arrays: dict[str, Array], import_class: Callable[[str], object]) -> Any:
    """Undo `encode`. Each tensor is taken out of `arrays`, so none can be used twice.

    `import_class` is given each class name, to import the module that declares it as stored.
    """
    if isinstance(node, list):
        return [decode(item, arrays, import_class) for item in node]
    if not isinstance(node, dict):
        require(not isinstance(node, int) or abs(node) < 2**1000, "a number past float64's range")
        return node
    require(len(node) == 1, "a tag")
    ((tag, content),) = node.items()
    if tag == "object":
        require(isinstance(content, list), "an object")
        name, fields = content
        import_class(name)
        require_known([name], CLASSES, "class")
        fields = {k: decode(v, arrays, import_class) for k, v in fields.items()}
        return from_fields(CLASSES[name], fields)
    if tag == "array":
        require(content in arrays, "the name of a tensor")
        array = arrays.pop(content)
        require(array.dtype.kind in "biuf", "the type of a tensor")
        require(max(array.shape, default=0) < _LONGEST_AXIS, "the shape of a tensor")
        return array.copy()  # safetensors may give a read-only view.
    if tag == "float":
        require(content in ("inf", "-inf", "nan"), "a number")
        return float(content)
    require_known([tag], _FROM_LISTS, "tag")
    require(isinstance(content, list), f"a {tag}")
    return _FROM_LISTS[tag](*decode(content, arrays, import_class))


def _dict(*pairs: Any) -> dict[Any, Any]:
    require(all(isinstance(pair, list) and isinstance(pair[0], Scalar) for pair in pairs), "a dict")
    return dict(pairs)


def _labels(dtype: str, cells: Any) -> Array:
    require(re.fullmatch(r"U|\|O|[<>][Mm]8(\[\w+\])?", dtype), "a label type")
    require(conforms(cells, {"U": list[str], "|O": list[Scalar]}.get(dtype, list[int])), "a label")
    if dtype == "U":
        require(len(cells) * max(map(len, cells), default=0) < _MOST_CHARACTERS, "a label's length")
    return np.array(cells, dtype)


def _random_state(
    name: str, key: Any, position: int, has_spare: int, spare: float
) -> np.random.RandomState:
    sound = name == "MT19937" and key.dtype == np.uint32 and key.shape == (624,)
    # From all zeros the generator gives only zeros, and a draw by rejection would never end.
    require(
        sound and key[1:].any() and conforms(position, Count) and position <= 624, "a random state"
    )
    state = np.random.RandomState(0)
    state.set_state((name, key, position, has_spare, spare))
    return state


def _sparse(values: Array, columns: Array, starts: Array, n: int, d: int) -> Any:
    """SciPy's own compiled loops trust a matrix, so it is checked before SciPy sees it."""
    require(conforms([values, columns, starts], list[np.ndarray]), "a sparse matrix")
    require(conforms([n, d], list[Count]), "the shape of a sparse matrix")
    require({columns.dtype.name, starts.dtype.name} <= set(INTEGERS), "the type of sparse indices")
    require(values.ndim == 1 and columns.shape == values.shape, "the length of a sparse matrix")
    ends = starts.shape == (n + 1,) and starts[0] == 0 and starts[-1] == len(values)
    require(ends and (starts[1:] >= starts[:-1]).all(), "a sparse matrix's row")
    require(((columns >= 0) & (columns < d)).all(), "a sparse matrix's column")
    X = sparse.csr_array((values, columns, starts), (n, d))
    require(X.has_canonical_format, "the order of a sparse matrix's columns")
    return X


_FROM_LISTS: dict[str, Callable[..., Any]] = {
    "tuple": lambda *items: items,
    "dict": _dict,
    "labels": _labels,
    "random_state": _random_state,
    "csr": _sparse,
}
