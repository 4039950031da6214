"""Paths as users type them."""

import os
from pathlib import Path


def is_table_name(name: str) -> bool:
    """Tell the files of a folder that are read as its table."""
    return name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".parquet", ".pq"))


def expanded(path: str | os.PathLike[str]) -> Path:
    """Replace a leading ~ by the home folder. A name such as ~draft.csv stays as it is."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)
