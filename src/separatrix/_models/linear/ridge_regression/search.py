"""The hyperparameters that `train` tunes for ridge regression."""

from separatrix._core.preprocessing import Preprocessing
from separatrix._models.search import SearchSpace, log_axis

SPACE = SearchSpace(
    axes=lambda X, fixed: {"alpha": log_axis(1, 5, -6, 8)},
    # Without a penalty, a full set of one-hot columns is collinear with the intercept.
    preprocessing=lambda fixed: Preprocessing(drop_first=fixed.get("alpha") == 0),
    takes_basis=True,
    takes_blocks=True,
    auto_priority=0,
    auto_splines=True,
)
