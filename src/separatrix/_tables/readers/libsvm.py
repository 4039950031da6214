"""LIBSVM files: on each line a label, then index:value pairs.

Indices are kept as they are written, so a file's base, 0 or 1, never has to be guessed.
"""

import re
from typing import NoReturn

import numpy as np
import polars as pl

from separatrix._core.errors import DataError
from separatrix._core.types import Array
from separatrix._tables import limits
from separatrix._tables.table import SPARSE, ReadOptions, Table, quoted

_NUMBER = r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?"
# With no label before it, "12:30,1" is a time and a number in a file of commas.
_LINE = re.compile(
    rf"(([^\s:,;]+|[\d,]+)\s+|(?!.*,))(qid:\d+\s+)?\d+:{_NUMBER}(\s+\d+:\S*)*\s*(#.*)?"
)


def is_libsvm(lines: pl.Series) -> bool:
    sample = [line.strip() for line in lines.head(1000).str.slice(0, 2000).to_list()]
    # A row may have no features at all, so only lines of several words are evidence.
    sample = [re.sub(r"\s+\S*$", "", line) if len(line) > 1900 else line for line in sample]
    sample = [line for line in sample if line[:1] != "#" and re.search(r"[\s:,;|]", line)][:50]
    return sum(_LINE.fullmatch(line) is not None for line in sample) >= max(len(sample) / 2, 1)


def read_libsvm(lines: pl.Series, source: str, options: ReadOptions, notes: list[str]) -> Table:
    """Return a table of two columns: `label`, and `features` with each row's pairs."""
    words = (
        lines.str.replace(r"#.*|^```.*", "").str.replace(r"\sqid:\d+", "").str.extract_all(r"\S+")
    )
    positions = np.flatnonzero(words.list.len().to_numpy()) + 1
    if len(positions) == 0:
        raise DataError(f"{source} is empty. Check that the export finished.")
    words = words.gather(positions - 1)
    lengths = words.list.len().to_numpy().astype(np.int64)
    first = words.list.first()
    labelled = ~first.str.contains(":", literal=True).to_numpy()
    is_pair = np.ones(lengths.sum(), bool)
    is_pair[(np.cumsum(lengths) - lengths)[labelled]] = False
    pairs = words.explode().filter(is_pair)
    row = np.repeat(np.arange(len(lengths)), lengths - labelled)

    if (
        not lines.str.contains(":", literal=True).any()
        and not first.str.contains(f"^{_NUMBER}$").all()
    ):
        raise DataError(
            f"{source} has no index:value pairs, and the model was trained on a LIBSVM file. Give"
            " it one of those."
        )

    def refuse(bad: Array, problem: str) -> NoReturn:
        at = int(np.argmax(bad))
        raise DataError(f"{source}, line {positions[row[at]]}: {quoted(pairs[at])} {problem}.")

    halves = pairs.str.splitn(":", 2).struct.unnest()
    index = halves[:, 0].cast(pl.Float64, strict=False).to_numpy()
    value = halves[:, 1].str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
    if (bad := ~((index >= 0) & (index == np.floor(index)) & np.isfinite(value))).any():
        refuse(bad, "is not a whole index, a colon and a finite number, such as 3:0.5. Mend it")
    if (bad := index > limits.MAX_INDEX).any():
        refuse(bad, f"has an index above the limit of {limits.MAX_INDEX:,}. Renumber them")
    flat_index = row * 2**31 + index.astype(np.int64)
    if (np.diff(flat_index) <= 0).any():
        order = np.argsort(flat_index, kind="stable")
        bad = np.zeros(len(flat_index), bool)
        bad[order[1:]] = np.diff(flat_index[order]) == 0
        if bad.any():
            refuse(bad, "repeats an index of its line. Give each index once")
    several = np.flatnonzero(labelled & first.str.contains(",", literal=True).to_numpy())
    if len(several):
        raise DataError(
            f"{source}, line {positions[several[0]]}: {quoted(first[int(several[0])])} is several"
            " labels. Give each row one."
        )

    entries = pl.DataFrame({"row": row, "index": index.astype(np.int64), "value": value})
    grouped = entries.group_by("row").agg(features=pl.struct("index", "value"))
    features = (
        pl.DataFrame({"row": np.arange(len(lengths))})
        .join(grouped, on="row", how="left")
        .sort("row")["features"]
        .cast(SPARSE)
    )
    label = first.scatter(np.flatnonzero(~labelled), None)
    frame = pl.DataFrame({"label": label, "features": features})
    return Table(source, frame, options, positions, default_target="label", notes=notes)
