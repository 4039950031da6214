"""The certificate of a `GenerativeClassifier`, from its densities and the data alone."""

from dataclasses import replace
from typing import Any

from separatrix._certificate import Certificate
from separatrix._estimators.generative import GenerativeClassifier, summary_of
from separatrix._estimators.inputs import check_weights, encode_known
from separatrix._math.generative.density import relative_distance
from separatrix._solvers.generative import estimate

# Blocks merged in another order differ in their last bits, and the variance floor magnifies that.
_GAP_TOLERANCE = 1e-5
_PARAMETER_TOLERANCE = 1e-6


def verify_generative(
    model: GenerativeClassifier, X: Any, y: Any, sample_weight: Any
) -> list[Certificate]:
    """Compare the model with the closed form on fresh statistics; the stored ones are not used."""
    X, mixture, options = model._numbers(X), model._mixture, model._options()
    if (gaussian := mixture.densities.get("gaussian")) is not None:
        # The problem is the one that was fitted, whatever `set_params` has done since.
        options = replace(options, per_class=not gaussian.is_linear, diagonal=not gaussian.is_joint)
    n, k = X.shape[0], len(model.classes_)
    codes, weights = encode_known(y, n, model.classes_), check_weights(sample_weight, n)
    summary, priors = (
        summary_of(X, mixture.families, codes, weights, k, options),
        model._given_priors(k),
    )
    best = estimate(summary, mixture.families, priors, options)
    residual = max(
        relative_distance(mixture.priors, best.priors),
        *(density.distance(best.densities[name]) for name, density in mixture.densities.items()),
    )
    objective = mixture.loss(summary, options, with_labels=priors is None)
    agrees = residual <= _PARAMETER_TOLERANCE
    if not mixture.is_closed_form(summary):
        return [Certificate("trained" if agrees else "stopped", objective, None, residual, 0, 0.0)]
    # Only a model that breaks a constraint can be below the optimum, so that counts too.
    excess = abs(objective - best.loss(summary, options, with_labels=priors is None))
    gap = excess / max(abs(objective), 1e-12 * float(weights.sum()))
    # Units can bring a log density near 0, or far from it, so the status goes by the excess a row.
    agrees &= excess <= _GAP_TOLERANCE * weights.sum()
    return [Certificate("optimal" if agrees else "stopped", objective, gap, residual, 0, 0.0)]
