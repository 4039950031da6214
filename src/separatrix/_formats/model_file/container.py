"""The container format: a safetensors file with one JSON document and a checksum."""

import hashlib
import json
import reprlib
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypedDict

import numpy as np
import safetensors.numpy
from msgspec import Meta
from safetensors import SafetensorError

from separatrix._core.errors import ModelFileError
from separatrix._core.types import Array
from separatrix._formats.model_file.migrations import current_format
from separatrix._formats.model_file.schema import conforms
from separatrix._version import __version__

# safetensors takes no larger header. Besides its name, a tensor adds a line of about this length.
_LARGEST_HEADER, _TENSOR_LINE = 10**8, 200


class _Version(TypedDict):
    """Every format keeps these two where they are, so that any release can tell a newer file."""

    format: Annotated[int, Meta(ge=1, lt=2**62)]
    writer: str


class Contents(NamedTuple):
    model: Any
    arrays: dict[str, Array]
    format: int
    writer: str


def pack(model: Any, arrays: Mapping[str, Array]) -> bytes:
    version = _Version(format=current_format(), writer=__version__)
    document = json.dumps({**version, "model": model}, allow_nan=False)
    if len(json.dumps([document, *arrays])) + _TENSOR_LINE * (len(arrays) + 1) > _LARGEST_HEADER:
        raise ModelFileError(
            "The model's column names, categories and labels take over 100 MB, which is more than"
            " a model file holds. Drop columns of identifiers or free text, or use pickle."
        )
    return seal(document, arrays)


def seal(document: str, arrays: Mapping[str, Array]) -> bytes:
    # safetensors scrambles an array that is not C-ordered.
    tensors = {k: np.array(a, a.dtype.newbyteorder("<"), order="C") for k, a in arrays.items()}
    metadata = {"separatrix": document, "sha256": _checksum(document, tensors)}
    data = safetensors.numpy.save(tensors, metadata)
    # safetensors writes the metadata in a random order, and one model should give the same bytes.
    end = 8 + int.from_bytes(data[:8], "little")
    entries = {**json.loads(data[8:end]), "__metadata__": metadata}
    header = json.dumps(entries, separators=(",", ":"), ensure_ascii=False).encode()
    return b"".join([data[:8], header.ljust(end - 8), memoryview(data)[end:]])


def unpack(data: bytes, source: str) -> Contents:
    if data[8:9] != b"{":
        raise ModelFileError(
            f"{source} is not a Separatrix model file. Give the file that train or save wrote."
        )
    size = int.from_bytes(data[:8], "little")
    if 8 + size > len(data):
        raise damaged(source, "it is cut short")
    try:
        metadata = json.loads(data[8 : 8 + size])["__metadata__"]
        document = json.loads(metadata["separatrix"])
        if not conforms(document, _Version):
            raise damaged(source, "it does not say which format it has")
        number, writer = document["format"], document["writer"]
        # This comes first, since a later format may have other tensors or another checksum.
        if number > current_format():
            raise ModelFileError(
                f"{source} has format {number}, from Separatrix {reprlib.repr(writer)}. This is"
                f" {__version__}, which reads up to format {current_format()}. Upgrade Separatrix."
            )
        arrays = safetensors.numpy.load(data)
        if metadata["sha256"] != _checksum(metadata["separatrix"], arrays):
            raise damaged(source, "its checksum is wrong")
        return Contents(document["model"], arrays, number, writer)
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
