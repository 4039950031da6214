"""The objectives of the penalised linear models from their definitions, and optima from CVXPY."""

import warnings

import numpy as np
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from separatrix import LogisticRegression
from tests.helpers import dense


def _strengths(model):
    """Return the factors on the loss, on ½‖A‖² and on ‖A‖₁."""
    r = getattr(model, "l1_ratio", float(model.penalty == "l1"))
    return (1.0, 0.0, 0.0) if np.isinf(model.C) else (model.C, 1 - r, r)


def _sides(y):
    classes = np.unique(y)
    return np.where(y[:, None] == (classes[1:] if len(classes) == 2 else classes), 1.0, -1.0)


def objective(model, X, y, s):
    A, (C, l2, l1), sides = dense(model.coef_), _strengths(model), _sides(y)
    f = X @ A.T + model.intercept_
    if not isinstance(model, LogisticRegression):
        losses = (np.maximum(1 - sides * f, 0) ** (1 if model.loss == "hinge" else 2)).sum(axis=1)
    elif len(A) == 1:
        losses = np.logaddexp(0, -sides * f)[:, 0]
    else:
        losses = logsumexp(f, axis=1) - f[sides > 0]
    return C * s @ losses + l2 * np.sum(A**2) / 2 + l1 * np.abs(A).sum()


def optimum(model, X, y, s):
    import cvxpy as cp

    (C, l2, l1), sides = _strengths(model), _sides(y)
    A, b = cp.Variable((X.shape[1], sides.shape[1])), cp.Variable((1, sides.shape[1]))
    f = X @ A + np.full((len(y), 1), float(model.fit_intercept)) @ b
    if not isinstance(model, LogisticRegression):
        short = cp.pos(1 - cp.multiply(sides, f))
        losses = cp.sum(short if model.loss == "hinge" else cp.square(short), axis=1)
    elif sides.shape[1] == 1:
        losses = cp.logistic(-cp.multiply(sides, f))[:, 0]
    else:
        losses = cp.log_sum_exp(f, axis=1) - cp.sum(cp.multiply(sides > 0, f), axis=1)
    total = C * s @ losses + l2 * cp.sum_squares(A) / 2 + l1 * cp.sum(cp.abs(A))
    problem = cp.Problem(cp.Minimize(total))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        problem.solve(cp.CLARABEL, canon_backend="SCIPY", tol_gap_abs=1e-9, tol_gap_rel=1e-9)
    return problem.value


def fit_quietly(model, X, y, s=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(X, y, s)


def regression_rows(n=80, d=12, density=0.6, seed=0):
    """Return correlated columns with zeros, a target that depends on four, and weights."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, d)) + rng.normal(1, size=(n, 1))) * (rng.random((n, d)) < density)
    return X, X[:, :4] @ [2, -1, 0.5, 1] + 3 + rng.normal(size=n), rng.uniform(0.5, 2, n)
