"""The generated logistic problem, its size, and the flags that fit it."""

import os
from typing import Any

import numpy as np

COLUMNS = 50
LOGISTIC = ("--target", "y", "--model", "logistic", "--no-tune", "--holdout", "0", "--json")


def size_setting(name: str, default: float) -> float:
    return float(os.environ.get(f"SEPARATRIX_{name}_MEGABYTES", default))


def generate_part(part: int, rows: int) -> tuple[Any, Any]:
    """Return correlated columns of mixed scales, and labels that follow a logistic model."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(part + 1)
    weights, scales = fixed.normal(size=COLUMNS) / 3, np.exp(fixed.normal(size=COLUMNS))
    Z = rng.standard_normal((COLUMNS, rows)) + rng.standard_normal(rows)
    return (Z * scales[:, None]).T, (weights @ Z + rng.logistic(size=rows) > 0).astype(np.int64)
