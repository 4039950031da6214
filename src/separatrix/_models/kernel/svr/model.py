"""A fitted support vector regressor."""

from dataclasses import dataclass

from separatrix._formats.model_file.schema import stored
from separatrix._models import parameters as rules
from separatrix._models.kernel.model import SVM_RULES, SVMModel

_RULES = {**SVM_RULES, "C": rules.POSITIVE, "epsilon": rules.NOT_NEGATIVE}


@stored("SVR")
@dataclass(frozen=True, kw_only=True, eq=False)
class SVRModel(SVMModel):
    RULES = _RULES
