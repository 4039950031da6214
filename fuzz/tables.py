"""Fuzz a table reader: a file is read, or refused with one of our own errors.

    python -m fuzz.tables READER CORPUS [libFuzzer's flags]

Each reader starts from files of its own format. For `cells`, the input is the cells of one column.
"""

import csv
import io
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["separatrix._tables"]):
    from separatrix._tables.inspection import inspect_table
    from separatrix._tables.readers.reading import open_table, read_table
    from separatrix._tables.table import ReadOptions

from separatrix import DataWarning, SeparatrixError

SEEDS = {
    "delimited": [
        b"a,b,y\n1,2.5,yes\n3,,no\n",
        b'Title\r\n\r\nsep=;\r\n"a";"b c";y\r\n1,5;"two\nlines";x\r\n2,5;"say ""hi""";z\r\n',
        "a\tb\n1\té\n2\tü\n".encode("utf-16"),
        b"\xef\xbb\xbf1  2   3\r4  5   6\r",
    ],
    "libsvm": [b"1 1:0.5 3:2\n-1 2:1e-3 # note\n", b"0 qid:4 0:1\n2\n+1 7:-3 9:4\n"],
    "json": [b'{"a": 1, "b": "x"}\n{"a": null, "c": {"d": [1]}}\n', b'[{"a": 1.5}, {"a": true}]'],
    "arff": [
        b"@relation r\n@attribute a numeric\n@attribute 'b c' {x,y}\n@data\n1,x\n?,y\n",
        b"% note\n@RELATION r\n@ATTRIBUTE a real\n@ATTRIBUTE s string\n@DATA\n{0 2, 1 'q'}\n",
    ],
    "cells": [
        "$1,200.50\n(3.00)\n\u22124 €\nNA\n".encode(),
        b"12%\n1e-3\n1'000\n007\ninf\n",
        b"2024-01-31\n2024-02-01T10:00:00+01:00\n",
        b"31/01/2024\n1 Feb 2024\nMarch 3, 2024 4:05 PM\n",
        b"9:30\n12:05 AM\n36:15:00.5\n",
        b"yes\nNo\nTRUE\n?\n",
    ],
}


def as_column(data):
    text = io.StringIO(newline="")
    cells = data.decode(errors="replace").split("\n")
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(
        [("x", "row"), *((c, k) for k, c in enumerate(cells))]
    )
    return text.getvalue().encode()


def run(path, data):
    path.write_bytes(data)
    with suppress(SeparatrixError), warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", DataWarning)
        rows = inspect_table(open_table(path, ReadOptions()), ())["rows"]
        assert read_table(path).height == rows


def main():
    reader, corpus = sys.argv.pop(1), Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[reader]):
        (corpus / f"seed-{number}").write_bytes(seed)
    with tempfile.TemporaryDirectory() as scratch:
        path, prepare = Path(scratch, "table"), as_column if reader == "cells" else bytes
        atheris.Setup(sys.argv, lambda data: run(path, prepare(data)))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
