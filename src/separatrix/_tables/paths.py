"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """Replace a leading ~ by the home folder. A name such as ~draft.csv stays as it is."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)
