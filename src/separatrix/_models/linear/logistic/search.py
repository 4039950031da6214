"""The hyperparameters that `train` tunes for logistic regression."""

import math

from separatrix._core.preprocessing import Preprocessing
from separatrix._models.search import Params, SearchSpace, log_axis


def _is_unpenalised(fixed: Params) -> bool:
    return bool(fixed.get("firth") or fixed.get("C") == math.inf or fixed.get("penalty", 0) is None)


SPACE = SearchSpace(
    axes=lambda X, fixed: {} if _is_unpenalised(fixed) else {"C": log_axis(1, 5, -6, 6)},
    # Without a penalty, a full set of one-hot columns is collinear with the intercept.
    preprocessing=lambda fixed: Preprocessing(drop_first=_is_unpenalised(fixed)),
    takes_basis=True,
    takes_blocks=True,
    warm_start=True,
    auto_priority=0,
    auto_splines=True,
)
