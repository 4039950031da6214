"""Fitted lasso and elastic-net regressors."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from separatrix._core.types import Floats
from separatrix._formats.model_file.schema import Finite, Shaped, Sizes, require, stored
from separatrix._models import parameters as rules
from separatrix._models.linear.model import MultiOutputLinearModel

_SHARED = {
    **rules.common("fit_intercept", "max_time", "n_jobs", "random_state", "verbose"),
    "precompute": rules.FLAG
    | rules.one_of("auto")
    | rules.Rule("a Gram matrix", lambda v: isinstance(v, np.ndarray)),
    "copy_X": rules.FLAG,
    "max_iter": rules.whole(1),
    "tol": rules.NOT_NEGATIVE,
    "positive": rules.FLAG,
    "selection": rules.one_of("cyclic", "random"),
}
_LASSO = {**_SHARED, **rules.common("warm_start"), "alpha": rules.NOT_NEGATIVE}


@stored("Lasso")
@dataclass(frozen=True, kw_only=True, eq=False)
class LassoModel(MultiOutputLinearModel):
    RULES: ClassVar = _LASSO


@stored("ElasticNet")
@dataclass(frozen=True, kw_only=True, eq=False)
class ElasticNetModel(MultiOutputLinearModel):
    RULES: ClassVar = {
        **_LASSO,
        "l1_ratio": rules.number("a number from 0 to 1", lambda v: 0 <= v <= 1),
    }


@stored("LassoCV")
@dataclass(frozen=True, kw_only=True, eq=False)
class LassoCVModel(MultiOutputLinearModel):
    RULES: ClassVar = {
        **_SHARED,
        **rules.common("cv"),
        "eps": rules.POSITIVE,
        "alphas": rules.whole(1) | rules.list_of(rules.NOT_NEGATIVE),
    }

    coef: Annotated[Floats, Shaped("d")]
    alpha: Finite
    alphas: Annotated[Floats, Shaped("a", ge=0)]
    mse_path: Annotated[Floats, Shaped("a *", finite=False)]

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(self.alpha in self.alphas, "alpha")
