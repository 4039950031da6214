"""Fuzz `load`: a file is refused with `ModelFileError`, or gives a model that can be used.

An input's first byte picks one of the kept models, for its data. If the rest looks like a model
file, it is one, and its checksum is made right. Otherwise it steers changes to that model's fields.
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import safetensors.numpy

with atheris.instrument_imports(include=["separatrix"]):
    from separatrix._formats.model_file import container
    from separatrix._operations import model_file  # noqa: F401

from tests.storage.kept import NAMES, kept
from tests.storage.mutations import mutated, refused_or_usable


def resealed(data):
    with suppress(Exception):  # What cannot be sealed tests the container as it is.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        return container.seal(header["__metadata__"]["separatrix"], safetensors.numpy.load(data))
    return data


def run(specimens, data):
    if len(data) < 2:
        return
    original, given = specimens[data[0] % len(specimens)]
    if data[9:10] == b"{":
        refused_or_usable(resealed(data[1:]), given)
        return
    source = atheris.FuzzedDataProvider(data[2:])

    def pick(options):
        return options[source.ConsumeIntInRange(0, len(options) - 1)]

    changed, changes = mutated(original, pick, 1 + data[1] % 3)
    try:
        refused_or_usable(changed, given)
    except Exception as error:
        error.add_note(ascii(changes))
        raise


def main():
    corpus, specimens = Path(sys.argv[1]), []
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for number, name in enumerate(NAMES):
            (folder := Path(scratch, name)).mkdir()
            specimen = kept(name, folder)
            original = specimen.path.read_bytes()
            refused_or_usable(original, specimen.given)  # Compiling must not count as a hang.
            specimens.append((original, specimen.given))
            (corpus / f"{name}.file").write_bytes(bytes([number]) + original)
            (corpus / f"{name}.steps").write_bytes(bytes([number]) + bytes(range(24)))
        atheris.Setup(sys.argv, lambda data: run(specimens, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
