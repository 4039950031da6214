"""A fitted perceptron."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from separatrix._core.types import Floats, Matrix
from separatrix._formats.model_file.schema import (
    SPARSE,
    Count,
    Finite,
    Shaped,
    Sizes,
    require,
    stored,
)
from separatrix._models import parameters as rules
from separatrix._models.fitted import ClassWeights
from separatrix._models.linear.model import LinearClassifierModel

_RULES = {
    **rules.common(
        "class_weight",
        "fit_intercept",
        "max_time",
        "n_jobs",
        "random_state",
        "shuffle",
        "verbose",
        "warm_start",
    ),
    "penalty": rules.Rule("None (LinearSVC is this loss with a penalty)", rules.NONE.allows),
    "alpha": rules.NOT_NEGATIVE,
    "l1_ratio": rules.number("a number from 0 to 1", lambda v: 0 <= v <= 1),
    "max_iter": rules.whole(1),
    "tol": rules.NONE | rules.NOT_NEGATIVE,
    "eta0": rules.POSITIVE,
    "early_stopping": rules.FLAG,
    "validation_fraction": rules.number("a number between 0 and 1", lambda v: 0 < v < 1),
    "n_iter_no_change": rules.whole(1),
    "solver": rules.one_of("incremental", "lp"),
}


@stored("Perceptron")
@dataclass(frozen=True, kw_only=True, eq=False)
class PerceptronModel(LinearClassifierModel):
    RULES = _RULES
    ATTRIBUTES: ClassVar = {"moments": "_moments", "weight_seen": "_weight_seen", "steps": "t_"}

    class_weight: ClassWeights
    multipliers: Annotated[Matrix | None, Shaped("r *", layouts=SPARSE)]
    moments: Annotated[Floats, Shaped("2 d")]
    weight_seen: Finite
    steps: Finite
    iterations: Count

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require((self.moments[1] >= 0).all(), "moments")
        require(self.weight_seen >= 0 and self.steps >= 1, "the count of rows seen")
