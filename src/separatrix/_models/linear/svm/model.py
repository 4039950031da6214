"""A fitted linear SVM."""

from dataclasses import dataclass
from typing import Annotated

from separatrix._core.types import Matrix
from separatrix._formats.model_file.schema import SPARSE, Count, Shaped, Sizes, require, stored
from separatrix._models import parameters as rules
from separatrix._models.linear.model import PenalisedClassifierModel

_RULES = {
    **rules.common(
        "class_weight", "fit_intercept", "max_time", "n_jobs", "random_state", "verbose"
    ),
    "penalty": rules.one_of("l1", "l2"),
    "loss": rules.one_of("hinge", "squared_hinge"),
    "dual": rules.one_of("auto") | rules.FLAG,
    "tol": rules.POSITIVE,
    "C": rules.POSITIVE,
    "multi_class": rules.one_of("ovr", "crammer_singer"),
    "intercept_scaling": rules.POSITIVE,
    "max_iter": rules.whole(0),
}


@stored("LinearSVC")
@dataclass(frozen=True, kw_only=True, eq=False)
class LinearSVCModel(PenalisedClassifierModel):
    RULES = _RULES

    iterations: Count
    multipliers: Annotated[Matrix, Shaped("* *", layouts=SPARSE)]

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(self.multipliers.shape[0] == self.n_fitted_rows, "the shape of multipliers")
