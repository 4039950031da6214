"""The outside of a model file: a safetensors container with one JSON document and a checksum."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from separatrix._errors import ModelFileError
from separatrix._types import Array
from separatrix._version import __version__

FORMAT = 1


def pack(model: Any, arrays: Mapping[str, Array]) -> bytes:
    # safetensors scrambles an array that is not C-ordered.
    tensors = {k: np.array(a, a.dtype.newbyteorder("<"), order="C") for k, a in arrays.items()}
    document = json.dumps(
        {"format": FORMAT, "writer": __version__, "model": model}, allow_nan=False
    )
    metadata = {"separatrix": document, "sha256": _checksum(document, tensors)}
    return safetensors.numpy.save(tensors, metadata)


def unpack(data: bytes, source: str) -> tuple[Any, dict[str, Array]]:
    if data[8:9] != b"{":
        raise ModelFileError(
            f"{source} is not a Separatrix model file. Give the file that train or save wrote."
        )
    try:
        size = int.from_bytes(data[:8], "little")
        metadata = json.loads(data[8 : 8 + size])["__metadata__"]
        arrays = safetensors.numpy.load(data)
        if metadata["sha256"] != _checksum(metadata["separatrix"], arrays):
            raise damaged(source, "its checksum is wrong")
        document = json.loads(metadata["separatrix"])
        if document["format"] > FORMAT:
            raise ModelFileError(
                f"{source} has format {document['format']}, and this Separatrix ({__version__})"
                f" reads up to format {FORMAT}. Upgrade Separatrix."
            )
        return document["model"], arrays
    except ModelFileError:
        raise
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise damaged(source, "it is cut short, altered, or from another program") from None


def damaged(source: str, reason: object) -> ModelFileError:
    return ModelFileError(f"{source} is damaged: {reason}. Get a fresh copy, or train it again.")


def _checksum(document: str, arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(document.encode())
    for name in sorted(arrays):
        array = arrays[name]
        digest.update(f"\n{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
