"""The hyperparameters that `train` tunes for ridge regression."""

from separatrix._core.preprocessing import PENALISED_LINEAR, UNPENALISED_LINEAR
from separatrix._models.search import SearchSpace, log_axis

SPACE = SearchSpace(
    axes=lambda X, fixed: {"alpha": log_axis(1, 5, -6, 8)},
    preprocessing=lambda fixed: UNPENALISED_LINEAR if fixed.get("alpha") == 0 else PENALISED_LINEAR,
    takes_basis=True,
    takes_blocks=True,
    auto_priority=0,
    auto_splines=True,
)
