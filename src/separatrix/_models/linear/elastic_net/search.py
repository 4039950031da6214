"""The hyperparameters that `train` tunes for the lasso."""

from separatrix._core.preprocessing import PENALISED_LINEAR
from separatrix._models.search import SearchSpace, log_axis

# With standardised features and target, alpha=1 sets every coefficient to zero.
SPACE = SearchSpace(
    axes=lambda X, fixed: {"alpha": log_axis(0.01, 10**0.5, -6, 4)},
    defaults=lambda X, fixed: {"alpha": 0.01},
    preprocessing=lambda fixed: PENALISED_LINEAR,
    takes_basis=True,
    warm_start=True,
)
