"""SMO on problems other than classification, against a general QP solver."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from separatrix._models.kernel.kernels import Kernel
from separatrix._models.kernel.matrix import KernelMatrix
from separatrix._models.kernel.smo.problem import Problem
from separatrix._models.kernel.smo.resources import Settings, SolverContext
from separatrix._models.kernel.smo.solver import solve
from separatrix._runtime.monitor import Monitor
from tests.helpers import blobs, gram


def any_box(X, rng):
    """Some of the intervals exclude zero, and the sum is not zero."""
    lower = rng.normal(size=len(X))
    upper = lower + rng.uniform(0.1, 3, len(X))
    return Problem(np.arange(len(X)), rng.normal(size=len(X)), lower, upper, (lower + upper) / 2)


def regression(X, rng, C=3.0, epsilon=0.1):
    """Each row has one variable for the upper side of the tube, and one for the lower."""
    n, y = len(X), np.sin(X[:, 0]) + 0.2 * rng.normal(size=len(X))
    lower, upper = np.repeat([0, -C], n), np.repeat([C, 0], n)
    return Problem(np.tile(np.arange(n), 2), np.append(epsilon - y, -epsilon - y), lower, upper)


def regression_with_large_c(X, rng):
    return regression(X, rng, C=1e3)


def one_class(X, _, nu=0.255):
    n = len(X)
    start = np.clip(nu * n - np.arange(n), 0, 1)
    return Problem(np.arange(n), np.zeros(n), np.zeros(n), np.ones(n), start)


def solved(kernel, X, problem, tol, max_iter=None):
    monitor, matrix = Monitor(), KernelMatrix(Kernel(kernel, 0.3, 3, 0.0), X)
    resources = SolverContext(matrix, Settings(tol, max_iter, None, 1), monitor)
    (solution,) = solve(resources, [problem], [monitor.gauge(1.0, tol)])
    return solution


def optimum(K, problem):
    values, vectors = np.linalg.eigh(K)
    keep = values > 1e-13 * values[-1]
    L = (vectors[:, keep] * np.sqrt(values[keep]))[problem.rows]
    beta = cp.Variable(len(L))
    objective = cp.Minimize(cp.sum_squares(L.T @ beta) / 2 + problem.p @ beta)
    box = [beta >= problem.lower, beta <= problem.upper]
    return cp.Problem(objective, [*box, cp.sum(beta) == problem.total]).solve(cp.CLARABEL)


# Past 256 variables the solver uses working sets, and at a loose tolerance, float32.
@pytest.mark.parametrize("n", [40, 300])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("make", [any_box, regression, regression_with_large_c, one_class])
def test_the_optimum_is_reached_and_bracketed(make, kernel, n):
    X = blobs(n, 2, 3)[0] + 4
    problem, K = make(X, np.random.default_rng(0)), gram(X, X, kernel, 0.3)
    best = optimum(K, problem)
    slack = 1e-7 * abs(best)
    for tol, max_iter in [(1e-3, None), (1e-7, None), (1e-3, 5)]:
        solution = solved(kernel, X, problem, tol, max_iter)
        beta, certificate = solution.beta, solution.certificate
        assert np.all((problem.lower <= beta) & (beta <= problem.upper))
        assert_allclose(beta.sum(), problem.total, atol=1e-12 * abs(beta).sum())
        by_row = np.bincount(problem.rows, beta)
        value = by_row @ K @ by_row / 2 + problem.p @ beta
        # The certificate's objective is the primal's, which is −best at the optimum.
        assert -certificate.objective - slack <= best <= value + slack
        if max_iter is None:
            assert certificate.status == "optimal"
            assert value - best <= tol * abs(certificate.objective) + slack
        elif value - best > 2 * tol * abs(best):
            assert certificate.status == "stopped"
