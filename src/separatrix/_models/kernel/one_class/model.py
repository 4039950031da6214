"""A fitted one-class SVM."""

from dataclasses import dataclass

from separatrix._formats.model_file.schema import stored
from separatrix._models import parameters as rules
from separatrix._models.kernel.model import SVM_RULES, SVMModel

_RULES = {**SVM_RULES, "nu": rules.number("a number above 0 and at most 1", lambda v: 0 < v <= 1)}


@stored("OneClassSVM")
@dataclass(frozen=True, kw_only=True, eq=False)
class OneClassModel(SVMModel):
    RULES = _RULES
