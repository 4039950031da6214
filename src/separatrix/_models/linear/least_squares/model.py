"""A fitted least-squares classifier."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from separatrix._core.types import Floats
from separatrix._formats.model_file.schema import Shaped, stored
from separatrix._models import parameters as rules
from separatrix._models.linear.model import LinearClassifierModel


@stored("LeastSquaresClassifier")
@dataclass(frozen=True, kw_only=True, eq=False)
class LeastSquaresModel(LinearClassifierModel):
    RULES: ClassVar = {**rules.common("max_time", "verbose"), "alpha": rules.NOT_NEGATIVE}

    coef: Annotated[Floats, Shaped("r d")]
