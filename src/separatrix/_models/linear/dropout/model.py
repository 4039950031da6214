"""A fitted dropout regressor."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix._formats.model_file.schema import stored
from separatrix._models import parameters as rules
from separatrix._models.linear.model import LinearRegressorModel

_SHARE = rules.number("a number above 0 and at most 1", lambda v: 0 < v <= 1)


def _are_shares(values: Any) -> bool:
    return np.ndim(np.array(values, dtype=object)) == 1 and all(map(_SHARE.allows, values))


_RULES = {
    **rules.common("fit_intercept", "max_time", "random_state", "verbose"),
    "keep": _SHARE | rules.Rule("one such number for each column", _are_shares),
    "solver": rules.one_of("exact", "incremental"),
    "tol": rules.NONE | rules.POSITIVE,
    "max_iter": rules.whole(1),
}


@stored("DropoutRegressor")
@dataclass(frozen=True, kw_only=True, eq=False)
class DropoutModel(LinearRegressorModel):
    RULES = _RULES
