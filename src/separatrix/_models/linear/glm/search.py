"""The hyperparameters that `train` tunes for Poisson regression."""

from separatrix._core.preprocessing import PENALISED_LINEAR, UNPENALISED_LINEAR
from separatrix._models.search import SearchSpace, log_axis

SPACE = SearchSpace(
    # The deviance is in the target's units, so the best alpha grows with the mean target.
    axes=lambda X, fixed: {"alpha": log_axis(0.1, 5, -10, 12)},
    preprocessing=lambda fixed: UNPENALISED_LINEAR if fixed.get("alpha") == 0 else PENALISED_LINEAR,
    takes_basis=True,
    takes_raw_target=True,
    warm_start=True,
    auto_priority=1,
    auto_splines=True,
)
