"""The certificate of a penalised linear model, from its weights and any dual variables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints
from separatrix._models.inputs import Labels, check_features, check_weights, encode_known
from separatrix._models.linear.newton.design import centred
from separatrix._models.linear.newton.duality import (
    ROUNDING,
    Multipliers,
    lower_bound,
    relative_gap,
)
from separatrix._models.linear.newton.losses import Loss
from separatrix._models.linear.newton.penalties import elastic_net
from separatrix._models.linear.newton.problem import Problem
from separatrix._models.linear.penalised import Training, holds_fixed_values
from separatrix._runtime.monitor import Monitor


@dataclass(frozen=True)
class Claim:
    """A model's weights, beside the problem that it claims to solve."""

    training: Training
    problem: Problem
    weights: Floats  # the fitted lines, centred
    is_allowed: bool  # whether what the model holds fixed has its fixed value

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, sample_weight: Any) -> "Claim":
        X, settings = check_features(model, X, fitting=False), model._settings()
        codes = encode_known(y, X.shape[0], model.classes_)
        s = check_weights(sample_weight, X.shape[0])
        labels = Labels(model.classes_, codes, s, model._class_weight)
        if labels.by_first_appearance()[1] < 2:
            raise DataError("These rows hold only one class, so they are not the training data.")
        training = Training.of(X, labels)
        problem = Problem.of(training.X, training.s, settings, Monitor())
        coef, intercept, lines = model._dense_coef, np.asarray(model.intercept_), training.lines
        weights = centred(coef[lines], intercept[lines], problem.design.centre)
        return cls(training, problem, weights, holds_fixed_values(model, lines))

    def scores(self, weights: Floats) -> Floats:
        """Return the scores under centred weights."""
        design = self.problem.design
        return np.ascontiguousarray(design.theta_of(weights) @ design.matrix.T)

    def certify(
        self,
        loss: Loss,
        y: Ints,
        weights: Floats,
        pull: Floats,
        smooth: bool = True,
        known_bound: float = 0.0,
    ) -> Certificate:
        """Judge centred `weights` by the dual variables nearest to `pull`, or by a better bound."""
        problem = self.problem
        design, penalty, w = problem.design, problem.penalty, problem.w
        theta, here = design.theta_of(weights), loss.expand(self.scores(weights), y, w)
        # A column of zeros is not in the design, but its weights are penalised all the same.
        unused = np.delete(weights[:, :-1], design.columns, axis=1)
        ones = np.ones(unused.shape[1])
        idle = elastic_net(problem.strength, problem.settings.l1_ratio, ones, False)
        objective = here.value + penalty.value(theta) + idle.value(unused)
        dual = Multipliers(design.rows, y, w, loss, loss.into_domain(pull, y, w))
        # Twice the solver's allowance, since the dual variables are here computed a second time.
        bound = lower_bound(dual, penalty, theta, design.intercept, rounding=2 * ROUNDING)
        gap = relative_gap(objective, max(bound, known_bound), w.sum() * loss.at_zero(len(theta)))
        gradient = -(here.pull if smooth else dual.pull) @ design.matrix
        found = problem.certificate(objective, gap, problem.steepest(theta, gradient) / len(w))
        return found if self.is_allowed else refused(found)


def refused(certificate: Certificate) -> Certificate:
    """Return the certificate of a model that breaks a constraint."""
    return replace(certificate, status="stopped", gap=1.0)
