"""The hyperparameters that `train` tunes for least squares."""

from separatrix._core.preprocessing import Preprocessing
from separatrix._models.search import SearchSpace, log_axis

SPACE = SearchSpace(
    axes=lambda X, fixed: {"alpha": log_axis(1, 10, -4, 5)},
    preprocessing=lambda fixed: Preprocessing(
        encoding="pooled" if fixed.get("alpha") == 0 else "sparse"
    ),
    takes_basis=True,
    takes_blocks=True,
)
