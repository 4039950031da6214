"""Predictions as CSV."""

from typing import Any

import numpy as np
import polars as pl

from separatrix._report.text import for_spreadsheet, for_terminal
from separatrix._types import Array, Floats, Ints


def predictions_csv(
    classes: Array, predicted: Ints, probabilities: Floats | None, to_terminal: bool
) -> bytes:
    def safe(cell: Any) -> str:
        return for_spreadsheet(for_terminal(cell) if to_terminal else str(cell))

    labels = pl.Series("prediction", [safe(label) for label in classes.tolist()])
    columns = [labels.gather(np.asarray(predicted))]
    if probabilities is not None:
        names = [safe(f"p_{label}") for label in classes.tolist()]
        columns += [pl.Series(name, probabilities[:, k]) for k, name in enumerate(names)]
    return pl.DataFrame(columns).write_csv().encode()
