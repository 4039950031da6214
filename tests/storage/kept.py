"""The kept model files of every format, each with its training data and what it should answer."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from separatrix import SeparatrixError, TableModel
from separatrix._formats.model_file import container, migrations

FOLDER = Path(__file__).resolve().parent / "format_1"
# Of two files with one name, the older counts.
PATHS = {path.stem: path for path in sorted(FOLDER.parent.glob("format_*/*.sepx"))[::-1]}
NAMES = sorted(PATHS)
_METHODS = ("predict", "decision_function", "predict_proba", "transform")
_LAYOUTS = {
    None: np.array,
    "float32": lambda X: np.array(X, np.float32),
    "sparse": lambda X: sparse.csr_array(np.array(X)),
    "objects": lambda X: np.array(X, object),
    "records": pl.DataFrame,
    "frame": lambda X: pl.DataFrame(X, ["a", "b", "c"], orient="row"),
}


class Kept(NamedTuple):
    path: Path
    given: tuple  # what `verify` takes after the model
    answers: dict
    verified: dict


def kept(name, scratch):
    """A table is written to the folder `scratch`."""
    notes = json.loads(PATHS[name].with_suffix(".json").read_text())
    given = arguments(notes["data"], scratch)
    return Kept(PATHS[name], given, notes["answers"], notes["verified"])


def migrated(name):
    """Return the JSON and the tensors of a kept file, in the present format."""
    model, arrays, number, _ = container.unpack(PATHS[name].read_bytes(), "")
    return migrations.upgraded(model, arrays, number), arrays


def arguments(data, scratch):
    if "table" not in data:
        return _LAYOUTS[data.get("as")](data["X"]), np.array(data["y"], data.get("labels"))
    (scratch / data["name"]).write_bytes(data["table"].encode())
    return (scratch / data["name"],)


def answers(model, X):
    methods = [name for name in _METHODS if hasattr(model, name)]
    if not hasattr(model, "classes_") and "predict_proba" in methods:  # A table model refuses it.
        methods.remove("predict_proba")
    found = {name: getattr(model, name)(X) for name in methods}
    if isinstance(model, TableModel):
        with suppress(SeparatrixError):  # It may have no held-out rows.
            found["predict_interval"] = model.predict_interval(X, 0.8)
        with suppress(SeparatrixError):
            found["predict_set"] = np.array(list(map(repr, model.predict_set(X, 0.8))))
    return found
