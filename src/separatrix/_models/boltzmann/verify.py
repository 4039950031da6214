"""The certificate of a Boltzmann machine, from its fitted attributes and the data alone."""

import math
from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._models.boltzmann.base import BoltzmannEstimator
from separatrix._models.boltzmann.classifiers import JointClassifier
from separatrix._models.boltzmann.solvers.problem import Problem
from separatrix._models.inputs import check_weights, encode_known

# How far another BLAS, or another order of the rows, can move the objective.
_RELATIVE_ROUNDING, _ABSOLUTE_ROUNDING = 1e-9, 1e-11


def verify_boltzmann(
    model: BoltzmannEstimator[Any], X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    """Return one certificate, which is "stopped" unless it confirms the model's own."""
    X = model._checked(X, fitting=False)
    n, claim = X.shape[0], model.certificate_
    codes, objective_name = np.zeros(n, np.int64), "generative"
    if isinstance(model, JointClassifier):
        codes, objective_name = encode_known(y, n, model.classes_), model.objective
    with np.errstate(over="ignore", invalid="ignore"):
        status, objective, residual = model._evaluate(
            Problem.of(X, codes, check_weights(sample_weight, n), objective_name)
        )
    agrees = math.isclose(
        objective, claim.objective, rel_tol=_RELATIVE_ROUNDING, abs_tol=_ABSOLUTE_ROUNDING
    )
    holds = agrees and claim.status in ("trained", status)
    return [Certificate(status if holds else "stopped", objective, None, residual, 0, 0.0)]
