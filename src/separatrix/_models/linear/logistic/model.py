"""A fitted logistic regression."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from separatrix._core.types import Floats, Ints
from separatrix._formats.model_file.schema import INTEGERS, Shaped, Sizes, require, stored
from separatrix._models import parameters as rules
from separatrix._models.linear.model import NEWTON_SOLVERS, PenalisedClassifierModel

SOLVERS = {**NEWTON_SOLVERS, **dict.fromkeys(["liblinear", "sag", "saga"], "auto")}
_RULES = {
    **rules.common(
        "class_weight",
        "fit_intercept",
        "max_time",
        "n_jobs",
        "random_state",
        "verbose",
        "warm_start",
    ),
    "penalty": rules.one_of("l1", "l2", "elasticnet", "deprecated") | rules.NONE,
    "C": rules.POSITIVE_OR_INFINITE,
    "l1_ratio": rules.number("a number from 0 to 1", lambda v: 0 <= v <= 1) | rules.NONE,
    "dual": rules.FLAG,
    "tol": rules.NOT_NEGATIVE,
    "intercept_scaling": rules.POSITIVE,
    "solver": rules.one_of(*SOLVERS),
    "max_iter": rules.whole(0),
    "firth": rules.FLAG,
}


@stored("LogisticRegression")
@dataclass(frozen=True, kw_only=True, eq=False)
class LogisticModel(PenalisedClassifierModel):
    RULES = _RULES
    ATTRIBUTES: ClassVar = {
        "penalised": "_penalised",
        "centre": "_centre",
        "dual": "_dual",
        "standard_errors": "_errors",
    }

    iterations: Annotated[Ints, Shaped("1", INTEGERS)]
    penalised: bool
    centre: Annotated[Floats, Shaped("d")]
    dual: Annotated[Floats | None, Shaped("* * *")]
    standard_errors: Annotated[Floats | None, Shaped("* * *", finite=False)]

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        rows, terms, errors = self.n_fitted_rows, sizes["d"] + 1, self.standard_errors
        require(self.dual is None or self.dual.shape == (2, rows, terms), "the shape of dual")
        shape = (max(rows, 2), max(rows, 2), terms)
        require(errors is None or errors.shape == shape, "the shape of standard_errors")
