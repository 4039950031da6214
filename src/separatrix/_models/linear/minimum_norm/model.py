"""A fitted minimum-norm regressor."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from separatrix._core.types import Floats
from separatrix._formats.model_file.schema import Shaped, stored
from separatrix._models import parameters as rules
from separatrix._models.linear.model import LinearRegressorModel

_RULES = {
    **rules.common("fit_intercept", "max_time", "random_state", "verbose"),
    "solver": rules.one_of("direct", "incremental"),
    "tol": rules.POSITIVE,
    "max_iter": rules.whole(1),
}


@stored("MinimumNormRegressor")
@dataclass(frozen=True, kw_only=True, eq=False)
class MinimumNormModel(LinearRegressorModel):
    RULES = _RULES
    ATTRIBUTES: ClassVar = {"multipliers": "_multipliers"}

    multipliers: Annotated[Floats, Shaped("*")]
