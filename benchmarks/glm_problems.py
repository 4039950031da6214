"""The problems of the `glm` suite: how each library fits one, and how good its answer is."""

from typing import Any

import numpy as np

from benchmarks.datasets import Array
from benchmarks.estimator_comparison import EstimatorProblem
from benchmarks.linear_solvers import NO_LIMIT, Variant, optional
from benchmarks.quality.linear import Weights, glm_objective, objective
from benchmarks.rounds import OURS

# The penalty of a gamma model. The Poisson deviance has y's units, so there it is times y's mean.
_ALPHA = 1e-3
_CS, _FOLDS = np.logspace(-4, 4, 10), 5


class GLMProblem(EstimatorProblem):
    """`loss` is "poisson" or "gamma"."""

    @property
    def alpha(self) -> float:
        return _ALPHA * (float(self.y.mean()) if self.loss == "poisson" else 1)

    def estimator(self, variant: Variant, tol: float) -> Any:
        name, options = f"{self.loss.title()}Regressor", {"solver": variant.solver}
        if variant.library == OURS:
            return getattr(optional("separatrix"), name)(alpha=self.alpha, tol=tol)
        if variant.library == "glum":
            kind = optional("glum").GeneralizedLinearRegressor
            options |= {"family": self.loss, "link": "log"}
            return kind(
                alpha=self.alpha, l1_ratio=0, gradient_tol=tol, max_iter=NO_LIMIT, **options
            )
        kind = getattr(optional("sklearn.linear_model"), name)
        return kind(alpha=self.alpha, tol=tol, max_iter=NO_LIMIT, **options)

    def objectives(self, weights: Weights) -> Array:
        return np.array([glm_objective(weights, self.X, self.y, self.loss, self.alpha)])


class PathProblem(EstimatorProblem):
    """`LogisticRegressionCV`. Its excess is the mean over the fits of all folds and values of C."""

    def tries_float32(self, library: str) -> bool:
        return False

    @property
    def max_excess(self) -> float:
        return 1e-4

    def estimator(self, variant: Variant, tol: float) -> Any:
        options = {"Cs": _CS, "cv": _FOLDS, "l1_ratios": [0.0], "scoring": "neg_log_loss"}
        options |= {"tol": tol, "use_legacy_attributes": False}
        if variant.library == OURS:
            return optional("separatrix").LogisticRegressionCV(**options)
        kind = optional("sklearn.linear_model").LogisticRegressionCV
        return kind(solver=variant.solver, max_iter=NO_LIMIT, n_jobs=variant.threads, **options)

    def weights(self, model: Any) -> Weights:
        return Weights(model.coefs_paths_[:, 0, ..., :-1], model.coefs_paths_[:, 0, ..., -1])

    def objectives(self, weights: Weights) -> Array:
        folds = optional("sklearn.model_selection").StratifiedKFold(_FOLDS).split(self.X, self.y)
        found = []
        for (train, _), coefs, intercepts in zip(folds, *weights, strict=True):
            X, y = self.X[train], self.y[train]
            for C, coef, intercept in zip(_CS, coefs, intercepts, strict=True):
                found.append(objective(Weights(coef, intercept), X, y, "log", C=C))
        return np.array(found)
