"""The certificate of a penalised linear model, from the stored model and the data alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints
from separatrix._models.inputs import Labels, check_features, check_weights, encode_known
from separatrix._models.linear.blocks.newton import one_vs_rest_loss, problem_of, without_collinear
from separatrix._models.linear.blocks.row_sums import BlockwiseDataTerm, LossFactory
from separatrix._models.linear.model import NEVER
from separatrix._models.linear.newton.design import centred
from separatrix._models.linear.newton.duality import ROUNDING, LocalDual, lower_bound, relative_gap
from separatrix._models.linear.newton.losses import Loss, log_loss
from separatrix._models.linear.newton.penalties import elastic_net
from separatrix._models.linear.newton.problem import Problem
from separatrix._models.linear.penalised import BlockTraining, TrainingData
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import single_threaded_blas

# The most Newton steps that may be taken to confirm a status of "optimal".
_MAX_STEPS = 8


@dataclass(frozen=True)
class StoredSolution:
    """A fitted model's weights, with the problem that they should solve."""

    training: TrainingData
    problem: Problem
    weights: Floats  # the fitted rows, centred
    is_feasible: bool  # see `_has_valid_constants`

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, sample_weight: Any) -> "StoredSolution":
        X, settings = check_features(model, X, fitting=False), model._settings()
        codes = encode_known(y, X.shape[0], model.classes_)
        s = check_weights(sample_weight, X.shape[0])
        labels = Labels(model.classes_, codes, s, model._class_weight)
        _require_two_classes(labels.by_first_appearance()[1])
        training = TrainingData.of(X, labels)
        problem = Problem.of(training.X, training.s, settings, Monitor())
        weights = _centred_weights(model, training.fitted_rows, problem)
        return cls(training, problem, weights, _has_valid_constants(model, training.fitted_rows))

    def scores(self, weights: Floats) -> Floats:
        """Return the scores under centred weights."""
        design = self.problem.design
        return np.ascontiguousarray(design.theta_of(weights) @ design.matrix.T)

    def certify(
        self,
        loss: Loss,
        weights: Floats,
        dual: Floats,
        smooth: bool = True,
        known_bound: float = 0.0,
    ) -> Certificate:
        """Certify centred `weights` by the projection of `dual`, or by a better known bound."""
        problem = self.problem
        design, penalty = problem.design, problem.penalty
        theta, expansion = (
            design.theta_of(weights),
            loss.value_and_derivatives(self.scores(weights)),
        )
        # A column of zeros is not in the design, but its weights are penalised all the same.
        unused = np.delete(weights[:, :-1], design.columns, axis=1)
        ones = np.ones(unused.shape[1])
        unused_penalty = elastic_net(problem.strength, problem.settings.l1_ratio, ones, False)
        objective = expansion.value + penalty.value(theta) + unused_penalty.value(unused)
        sums = LocalDual(design.rows, loss, loss.project(dual))
        # Twice the solver's feasibility tolerance, since the dual variables are recomputed here.
        bound = lower_bound(sums, penalty, theta, design.intercept, rounding=2 * ROUNDING)
        gap = relative_gap(objective, max(bound, known_bound), loss.at_zero())
        gradient = -(expansion.neg_grad if smooth else sums.variables) @ design.matrix
        residual = problem.max_violation(theta, gradient) / design.shape[0]
        found = problem.certificate(objective, gap, residual)
        return found if self.is_feasible else _infeasible(found)


def new_bound(problem: Problem, loss: Loss, weights: Floats, claim: Certificate) -> float:
    """Return the bound from a Newton step at centred `weights`, or a few steps beyond them."""
    steps = _MAX_STEPS if claim.status == "optimal" else 0
    with single_threaded_blas():
        problem = problem.without_collinear_columns().with_settings(max_iter=steps)
        rows, theta = problem.row_sums(loss), problem.design.theta_of(weights)
        return problem.minimise(rows, theta, problem.gauge()).dual_point.bound


def verify_blocks(model: Any, inputs: tuple[Any, Any, Any], hinge: bool) -> list[Certificate]:
    """Return one certificate, or under the squared `hinge` one for each class against the rest.

    No dual variables are stored for rows in blocks. A Newton step from the weights gives new ones.
    """
    settings = model._settings()
    model._check_block_settings(settings)
    training, _ = BlockTraining.of(model, inputs, fitting=False)
    data = training.data
    _require_two_classes(len(data.totals))
    problem = problem_of(data, settings, Monitor())
    reduced = without_collinear(problem, data).with_settings(max_iter=0)

    def certify(loss: LossFactory, weights: Floats) -> Certificate:
        rows, theta = (
            BlockwiseDataTerm(data, problem.design, loss),
            problem.design.theta_of(weights),
        )
        objective = rows.evaluate(theta) + problem.penalty.value(theta)
        residual = problem.max_violation(theta, rows.gradient()) / data.rows
        rows = BlockwiseDataTerm(data, reduced.design, loss)
        result = reduced.minimise(rows, reduced.design.theta_of(weights), reduced.gauge())
        gap = relative_gap(objective, result.dual_point.bound, rows.size.at_zero)
        found = problem.certificate(objective, gap, residual)
        return found if _has_valid_constants(model, training.fitted_rows) else _infeasible(found)

    weights = _centred_weights(model, training.fitted_rows, problem)
    with np.errstate(all="ignore"):
        if not hinge:
            return [certify(partial(log_loss, n_scores=len(weights)), weights)]
        pairs = zip(training.one_vs_rest, weights, strict=True)
        return [certify(one_vs_rest_loss(positive), row[None]) for positive, row in pairs]


def _require_two_classes(count: int) -> None:
    if count < 2:
        raise DataError("These rows hold only one class, so they are not the training data.")


def _centred_weights(model: Any, fitted_rows: Ints, problem: Problem) -> Floats:
    intercept = np.asarray(model.intercept_)
    return centred(model._dense_coef[fitted_rows], intercept[fitted_rows], problem.design.centre)


def _has_valid_constants(model: Any, fitted_rows: Ints) -> bool:
    """Tell whether the weights and intercepts that are not fitted have their fixed values."""
    intercept = np.asarray(model.intercept_)
    return bool(
        (model.fit_intercept or not intercept[fitted_rows].any())
        and (np.delete(intercept, fitted_rows) == NEVER).all()
        and not np.delete(model._dense_coef, fitted_rows, axis=0).any()
    )


def _infeasible(certificate: Certificate) -> Certificate:
    return replace(certificate, status="stopped", gap=1.0)
