"""Saving and loading models."""

import os
from typing import Any

from separatrix._errors import ModelFileError
from separatrix._storage.codec import decode, encode
from separatrix._storage.container import damaged, pack, unpack
from separatrix._storage.files import replacing
from separatrix._storage.forms import Invalid, require
from separatrix._tables.paths import expanded
from separatrix._types import Array


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which every later release of Separatrix can open.

    The file holds numbers and text, and no code. If writing fails, any file that was at `path`
    is left as it was.

    Parameters
    ----------
    model : estimator or TableModel
        A fitted Separatrix model.
    path : str or path
        By convention it ends in ``.sepx``.

    Examples
    --------
    >>> import tempfile
    >>> from separatrix import SVC, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(SVC().fit([[0], [1]], ["a", "b"]), f"{folder}/model.sepx")
    ...     load(f"{folder}/model.sepx").predict([[1]]).tolist()
    ['b']
    """
    if not _is_model(model):
        raise ModelFileError(f"save takes a fitted model, then a path; got {type(model).__name__}.")
    if hasattr(model, "fit"):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)
    if callable(getattr(model, "kernel", None)):
        raise ModelFileError(
            "A model file holds no code, so a callable kernel cannot be saved. Use"
            ' kernel="precomputed", or pickle.'
        )
    arrays: dict[str, Array] = {}
    data = pack(encode(model, arrays, "model"), arrays)
    with replacing(path) as stream:
        stream.write(data)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or ``separatrix train`` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    estimator or TableModel

    Raises
    ------
    ModelFileError
        If the file is damaged, or has a newer format.

    Examples
    --------
    >>> from separatrix import load
    >>> load("examples/penguins.csv")  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    ModelFileError: examples/penguins.csv is not a Separatrix model file.
    """
    source = os.fsdecode(path)
    with expanded(source).open("rb") as stream:
        data = stream.read(9)
        if data.endswith(b"{"):  # Anything else may be huge, and is no model.
            data += stream.read()
    node, arrays = unpack(data, source)
    try:
        model = decode(node, arrays)
        require(_is_model(model), "the model")
    except Invalid as error:
        raise damaged(source, error) from None
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise damaged(source, f"its parts do not fit together ({error!r})") from error
    return model


def _is_model(value: Any) -> bool:
    return hasattr(value, "predict") or hasattr(value, "transform")
