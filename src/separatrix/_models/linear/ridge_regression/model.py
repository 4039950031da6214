"""Fitted ridge regressions."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from separatrix._core.types import Floats
from separatrix._formats.model_file.schema import Positive, Shaped, Sizes, require, stored
from separatrix._models import parameters as rules
from separatrix._models.linear.model import MultiOutputLinearModel

_SHARED = rules.common("fit_intercept", "max_time", "n_jobs", "verbose")
_ALPHAS = rules.NOT_NEGATIVE | rules.list_of(rules.NOT_NEGATIVE)


@stored("Ridge")
@dataclass(frozen=True, kw_only=True, eq=False)
class RidgeModel(MultiOutputLinearModel):
    RULES: ClassVar = {
        **_SHARED,
        **rules.common("random_state"),
        "alpha": _ALPHAS,
        "copy_X": rules.FLAG,
        "max_iter": rules.NONE | rules.whole(1),
        "tol": rules.NOT_NEGATIVE,
        "solver": rules.one_of(
            "auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"
        ),
        "positive": rules.FLAG,
    }
    ATTRIBUTES: ClassVar = {"standard_errors": "_standard_errors", "residual_df": "_residual_df"}

    # Of an unpenalised fit of one target. The intercept's is last.
    standard_errors: Annotated[Floats | None, Shaped("e", finite=False)]
    residual_df: Positive | None

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        expected = None if self.residual_df is None else sizes["d"] + 1
        require(sizes.get("e") == expected, "standard_errors")


@stored("RidgeCV")
@dataclass(frozen=True, kw_only=True, eq=False)
class RidgeCVModel(MultiOutputLinearModel):
    RULES: ClassVar = {
        **_SHARED,
        **rules.common("cv", "scoring"),
        "alphas": _ALPHAS,
        "gcv_mode": rules.NONE | rules.one_of("auto", "svd", "eigen"),
        "store_cv_results": rules.FLAG,
        "alpha_per_target": rules.FLAG,
    }
    ATTRIBUTES: ClassVar = {"cv_results": "_cv_results"}

    alpha: Any
    best_score: Any
    cv_results: Annotated[Floats | None, Shaped("* * | * t *", finite=False)]

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        self.check_by_target("alpha", Shaped("t", ge=0), sizes)
        self.check_by_target("best_score", Shaped("t", finite=False), sizes)
