"""Rewrite the fields of a model file under a correct checksum, and use whatever still loads."""

import json
import math
import warnings

import numpy as np
from sklearn.exceptions import NotFittedError

from separatrix import ModelFileError, SeparatrixError, TableModel, verify
from separatrix._formats.model_file import container
from separatrix._operations.model_file import from_bytes
from separatrix._report.model import model_json, model_view
from tests.storage.kept import answers

_INTEGERS = [0, 1, -1, 2, 3, 64, 10**4, 2**31 - 1, 2**31, 2**62, 2**63 - 1, -(2**63), 10**400]
_FLOATS = [0.0, -1.0, 0.5, 1e-320, 1e30, -1e30, 1e308, -1e308, math.inf, -math.inf, math.nan]
_WORDS = ["", "x", "\0", "\ud800", "\x1b[2J", "auto", "exact", "balanced", "precomputed", "linear"]
_WORDS += ["sparse", "date", "number", "category", "SVC", "Pipeline", "U", "|O", "<M8[D]", "hex"]
_OTHERS = [None, True, False, [], [[]], [0], ["x"], {}, {"tuple": []}, {"dict": []}]
_VALUES = _INTEGERS + _FLOATS + _WORDS + _OTHERS
_DTYPES = ["bool", "int8", "uint8", "int32", "int64", "uint64", "float16", "float32", "float64"]
# What scikit-learn's transformers and NumPy's Poisson draws say of numbers past their range, as
# they do for a model that was fitted on such numbers.
_OUT_OF_RANGE = ("Input X contains", "lam value too large")
# With a column or a category changed, a pipeline is a sound model of another table.
_ANOTHER_TABLE = ("columns are missing", "Found unknown categories")


def places(node):
    """Yield (holder, key) for every value inside a JSON value."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def _change_json(document, pick):
    everywhere = list(places(document["model"]))
    if not everywhere:
        return "nothing"
    holder, key = pick(everywhere)
    old, how = holder[key], pick(["alike", "alike", "alike", "any", "other", "drop", "add"])
    if how == "alike":
        near = [old - 1, old + 1] * 3 if type(old) is int else []
        holder[key] = _copy(pick([v for v in _VALUES if type(v) is type(old)] + near))
    elif how == "any":
        holder[key] = _copy(pick(_VALUES))
    elif how == "other":
        other, name = pick(everywhere)
        holder[key] = _copy(other[name])
    elif how == "drop":
        del holder[key]
    elif isinstance(holder, list):
        holder.append(_copy(old))
    else:
        holder["extra"] = 0
    return f"{how} at {key!r}: {old!r:.60} in {holder!r:.200}"


def _copy(value):
    return json.loads(json.dumps(value))


def _change_tensor(arrays, pick):
    name = pick(sorted(arrays))
    array = np.atleast_1d(arrays[name]).copy()
    how = pick(["cell", "cell", "cell", "fill", "type", "cut", "grow", "shape", "reverse", "drop"])
    axis = pick(range(array.ndim))
    if how in ("cell", "fill") and array.size:
        value = np.array(pick(_FLOATS if array.dtype.kind == "f" else _INTEGERS[:-1]))
        array.flat[pick(range(array.size)) if how == "cell" else ...] = value.astype(array.dtype)
    elif how == "type":
        array = array.astype(pick(_DTYPES))
    elif how == "cut":
        array = array[(slice(None),) * axis + (slice(pick([0, 1, -1])),)]
    elif how == "grow" and array.size:
        array = np.concatenate([array, array.take([0], axis)], axis)
    elif how == "shape":
        vast = [np.empty(shape, array.dtype) for shape in ((0, 2**40), (2**31 - 1, 0), (0,))]
        array = pick([array.T, array.ravel(), array[None], np.zeros((), array.dtype), *vast])
    elif how == "reverse":
        array = np.flip(array, axis)
    arrays[name] = array
    if how == "drop":
        del arrays[name]
    return f"{how} of {name}: {array.dtype} {array.shape} {array.ravel()[:8]}"


def mutated(data, pick, count=1):
    """Return a file after `count` changes, and what they were. `pick` chooses from a sequence."""
    model, arrays, number, writer = container.unpack(data, "")
    document, changes = {"format": number, "writer": writer, "model": model}, []
    with np.errstate(all="ignore"):
        for _ in range(count):
            in_tensor = arrays and pick([True, False])
            changes.append(
                _change_tensor(arrays, pick) if in_tensor else _change_json(document, pick)
            )
    return container.seal(json.dumps(document), arrays), changes


def refused_or_usable(data, given):
    """Return whether a file loads. Only an error that speaks to the user may stop its use."""
    try:
        with warnings.catch_warnings(action="error"):
            model = from_bytes(data, "model.sepx")
    except ModelFileError:
        return False
    uses = [repr, model_view, model_json, lambda m: answers(m, given[0])]
    uses.append(lambda m: str(verify(m, *given)))
    if isinstance(model, TableModel):
        uses.append(lambda m: m.evaluate(*given))
    if hasattr(model, "sample"):
        uses.append(lambda m: m.sample(3, 0))
    if hasattr(model, "partial_fit") and getattr(model, "gibbs_steps", 1) < 100:
        uses.append(lambda m: m.partial_fit(*given))
    # Weights of 1e308 are wrong, but nothing shows it until they overflow.
    with warnings.catch_warnings(action="ignore"):
        for use in uses:
            try:
                use(model)
            except (SeparatrixError, NotFittedError):
                pass
            except ValueError as error:
                is_clear = str(error).startswith(_OUT_OF_RANGE + _ANOTHER_TABLE)
                if isinstance(model, TableModel) or not is_clear:
                    raise
    return True


def objects_in(node):
    """Return the class name and the fields of every object inside a JSON value."""
    return [holder[key] for holder, key in places(node) if key == "object"]
