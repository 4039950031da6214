"""The certificate of a penalised linear model, from its weights and any dual variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix._certificate import Certificate
from separatrix._errors import DataError
from separatrix._estimators.inputs import Labels, check_features, check_weights, encode_known
from separatrix._estimators.penalised import Training, holds_fixed_values
from separatrix._math.design import Design, centred, standardise
from separatrix._math.linear_duality import Multipliers, lower_bound, relative_gap
from separatrix._math.losses import Loss
from separatrix._math.penalties import elastic_net
from separatrix._solvers.linear.problem import Settings
from separatrix._types import Floats, Ints

# Wider than the solver's allowance, since the dual variables are here computed a second time.
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Claim:
    """A model's weights, beside the data that it claims to fit. The mean of `w` is 1."""

    training: Training
    settings: Settings
    design: Design
    w: Floats
    unit: float  # what the objective has been divided by
    weights: Floats  # the fitted lines, centred
    is_allowed: bool  # whether what the model holds fixed has its fixed value

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, sample_weight: Any) -> "Claim":
        X, settings = check_features(model, X, fitting=False), model._settings()
        codes, s = (
            encode_known(y, X.shape[0], model.classes_),
            check_weights(sample_weight, X.shape[0]),
        )
        labels = Labels(model.classes_, codes, s, model._class_weight)
        if labels.by_first_appearance()[1] < 2:
            raise DataError("These rows hold only one class, so they are not the training data.")
        training = Training.of(X, labels)
        w, strength, unit = settings.units(training.s)
        design = standardise(training.X, settings.intercept, strength)
        coef, intercept, lines = model._dense_coef, np.asarray(model.intercept_), training.lines
        is_allowed = holds_fixed_values(model, lines)
        weights = centred(coef[lines], intercept[lines], design.centre)
        return cls(training, settings, design, w, unit, weights, is_allowed)

    def scores(self, weights: Floats) -> Floats:
        """Return the scores under centred weights."""
        return np.ascontiguousarray(self.design.theta_of(weights) @ self.design.matrix.T)

    def certify(
        self, loss: Loss, y: Ints, weights: Floats, pull: Floats, smooth: bool = True
    ) -> Certificate:
        """Judge centred `weights` by the dual variables nearest to `pull`."""
        design, settings, w = self.design, self.settings, self.w
        strength = settings.is_penalised / self.unit
        penalty = elastic_net(strength, settings.l1_ratio, design.scale, design.intercept)
        theta, here = design.theta_of(weights), loss.expand(self.scores(weights), y, w)
        # A column of zeros is not in the design, but its weights are penalised all the same.
        unused = np.delete(weights[:, :-1], design.columns, axis=1)
        idle = elastic_net(strength, settings.l1_ratio, np.ones(unused.shape[1]), False)
        objective = here.value + penalty.value(theta) + idle.value(unused)
        dual = Multipliers(design.rows, y, w, loss, loss.into_domain(pull, y, w))
        bound = lower_bound(dual, penalty, theta, design.intercept, rounding=_ROUNDING)
        gap = relative_gap(objective, bound, w.sum() * loss.at_zero(len(theta)))
        violation = penalty.violation(theta, -(here.pull if smooth else dual.pull) @ design.matrix)
        violation[:, : len(design.scale)] *= design.scale
        return Certificate(
            status="optimal" if gap <= settings.tol and self.is_allowed else "stopped",
            objective=float(objective * self.unit),
            gap=gap if self.is_allowed else 1.0,
            residual=float(violation.max(initial=0) / len(w)),
            iterations=0,
            seconds=0.0,
        )
