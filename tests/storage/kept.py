"""The model files of format 1, each with its training data and what it should answer."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

FOLDER = Path(__file__).resolve().parent / "format_1"
NAMES = sorted(path.stem for path in FOLDER.glob("*.sepx"))
_METHODS = ("predict", "decision_function", "predict_proba", "transform")
_LAYOUTS = {
    None: np.array,
    "float32": lambda X: np.array(X, np.float32),
    "sparse": lambda X: sparse.csr_array(np.array(X)),
    "objects": lambda X: np.array(X, object),
    "frame": lambda X: pl.DataFrame(X, ["a", "b", "c"], orient="row"),
}


class Kept(NamedTuple):
    path: Path
    given: tuple  # what `verify` takes after the model
    answers: dict
    verified: dict


def kept(name, scratch):
    """A table is written to the folder `scratch`."""
    notes = json.loads((FOLDER / f"{name}.json").read_text())
    given = arguments(notes["data"], scratch)
    return Kept(FOLDER / f"{name}.sepx", given, notes["answers"], notes["verified"])


def arguments(data, scratch):
    if "table" not in data:
        return _LAYOUTS[data.get("as")](data["X"]), np.array(data["y"], data.get("labels"))
    (scratch / data["name"]).write_bytes(data["table"].encode())
    return (scratch / data["name"],)


def answers(model, X):
    return {name: getattr(model, name)(X) for name in _METHODS if hasattr(model, name)}
