"""The hyperparameters that `train` tunes for the linear SVM."""

from separatrix._core.preprocessing import PENALISED_LINEAR
from separatrix._models.search import SearchSpace, log_axis

SPACE = SearchSpace(
    axes=lambda X, fixed: {"C": log_axis(0.1, 6, -5, 5)},
    preprocessing=lambda fixed: PENALISED_LINEAR,
    takes_basis=True,
    takes_blocks=True,
)
