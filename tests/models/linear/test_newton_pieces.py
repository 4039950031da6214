"""Losses, Hessians and one Newton step, against their definitions."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import huber, logsumexp, softmax, xlogy
from sklearn.linear_model import PoissonRegressor

from separatrix._models.linear.newton.design import standardise
from separatrix._models.linear.newton.losses import (
    HuberHinge,
    Logistic,
    LossDerivatives,
    Softmax,
    squared_hinge,
)
from separatrix._models.linear.newton.newton_cg import NewtonCG
from separatrix._models.linear.newton.problem import Problem, Settings
from separatrix._models.linear.newton.row_sums import InMemoryDataTerm
from separatrix._runtime.monitor import Monitor
from tests.helpers import blobs, sparse_blobs

LOSSES = [
    (Logistic, 1),
    (partial(Softmax, n_scores=3), 3),
    (partial(Softmax, n_scores=6), 6),
    (squared_hinge, 1),
    (partial(HuberHinge, width=0.7), 1),
]


def test_the_log_losses_keep_their_digits_far_from_zero():
    y, w = np.ones(1, np.int64), np.ones(1)
    for f in (-500.0, -30.0, -1e-3, 0.0, 0.4, 30.0, 500.0):
        expected = pytest.approx(np.logaddexp(0, -f), rel=1e-14, abs=0)
        assert Logistic(y, w).value_and_derivatives(np.array([[f]])).value == expected
        assert Softmax(y, w, 2).value_and_derivatives(np.array([[0.0], [f]])).value == expected


@pytest.mark.parametrize(("loss", "m"), LOSSES)
def test_fenchel_young_is_tight_only_at_the_negative_gradient(loss, m):
    rng = np.random.default_rng(0)
    f, y, w = 2 * rng.normal(size=(m, 50)), rng.integers(max(m, 2), size=50), 0.1 + rng.random(50)
    loss = loss(y, w)
    value, neg_grad, _ = loss.value_and_derivatives(f)
    assert loss.dual_value(neg_grad) - np.vdot(neg_grad, f) == pytest.approx(value)
    other = loss.project(neg_grad + rng.normal(size=f.shape))
    assert loss.dual_value(other) - np.vdot(other, f) < value
    assert loss.value_and_derivatives(0 * f).value == pytest.approx(loss.at_zero())


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("loss", "m"), LOSSES)
def test_derivatives_against_differences(loss, m, layout):
    X, y = sparse_blobs(400, max(m, 2), 40)
    rng = np.random.default_rng(1)
    rows = InMemoryDataTerm(
        standardise(layout(X), True, 0.0), loss(y, 0.5 + rng.random(400)), 1, Monitor()
    )
    theta, v = rng.normal(size=(2, m, 41)) / 5
    (high, up), (low, down) = (
        (rows.evaluate(theta + t * v), rows.gradient()) for t in (1e-7, -1e-7)
    )
    rows.evaluate(theta)
    assert np.vdot(rows.gradient(), v) == pytest.approx((high - low) / 2e-7, rel=1e-5)
    H, expected = rows.hessian(np.inf, False), (up - down) / 2e-7
    for product in (
        rows.hessian_vector_product(v, False),
        rows.hessian_vector_product(v, True),
        H @ v.ravel(),
    ):
        assert_allclose(product.ravel(), expected.ravel(), atol=1e-3)
    assert_allclose(rows.hessian_blocks(np.inf, False)[0], H[:41, :41], atol=1e-9)
    assert_allclose(rows.hessian_diagonal()[0].ravel(), H.diagonal(), atol=1e-9)
    assert rows.hessian(100, True).trace() == pytest.approx(H.trace(), rel=0.05)


def test_a_shift_moves_the_corner_and_keeps_fenchel_young_tight():
    rng = np.random.default_rng(0)
    f, y, w = 2 * rng.normal(size=(1, 50)), rng.integers(2, size=50), 0.1 + rng.random(50)
    shift = rng.random(50)
    loss, slack = HuberHinge(y, w, width=0.7, shift=shift), 1 + shift - (2 * y - 1) * f[0]
    value, neg_grad, _ = loss.value_and_derivatives(f)
    assert value == pytest.approx(w @ huber(0.7, np.maximum(slack, 0)) / 0.7)
    assert loss.dual_value(neg_grad) - np.vdot(neg_grad, f) == pytest.approx(value)


@pytest.mark.parametrize("classes", [3, 9])
def test_the_hessian_of_narrow_rows_against_its_definition(classes):
    X, y = blobs(700, classes, 4)
    design, rng = standardise(X, True, 0.0), np.random.default_rng(0)
    theta, w, Z = rng.normal(size=(classes, 5)), 0.5 + rng.random(700), design.matrix
    rows = InMemoryDataTerm(design, Softmax(y, w, classes), 1, Monitor())
    assert rows.size.joint_cost < np.inf
    f = Z @ theta.T
    assert rows.evaluate(theta) == pytest.approx(
        w @ (logsumexp(f, 1) - f[np.arange(700), y]), 1e-13
    )
    p = softmax(f, axis=1)
    inner = p[:, :, None] * (np.eye(classes) - p[:, None])
    H = np.einsum("k,kce,ki,kj->ciej", w, inner, Z, Z).reshape(5 * classes, -1)
    assert_allclose(rows.hessian(np.inf, False), H, atol=1e-10)
    assert_allclose(rows.hessian(np.inf, True), H, atol=1e-3)
    assert np.linalg.norm(rows.hessian(100, True) - H) < 0.2 * np.linalg.norm(H)


def test_a_nearly_full_sparse_column_is_filled_only_for_a_large_offset():
    X, _ = sparse_blobs(400, 2, 40)
    X[:, :3] = [1, 1e6, 0.5] + np.random.default_rng(0).random((400, 3)) * [0, 1, 1]
    X[1, :3] = 0
    centre = standardise(sparse.csr_array(X), True, 1.0).centre
    assert_allclose(centre[:3], [0, 1e6, 0], rtol=1e-6)


def test_one_newton_step_solves_a_quadratic():
    """While no margin reaches 1, the squared hinge is ridge regression on the signs."""
    X, y = blobs(200, 2, 5, distance=0.3)
    design, l2 = standardise(X, True, 1.0), np.append(np.full(5, 40.0), 0)
    rows = InMemoryDataTerm(design, squared_hinge(y, np.ones(200)), 1, Monitor())
    theta = np.zeros((1, 6))
    rows.evaluate(theta)
    step = NewtonCG(rows, l2, "newton", Monitor()).step(theta, rows.gradient(), 0.0, 0.0)
    Z = design.matrix
    assert_allclose(
        step[0], np.linalg.solve(Z.T @ Z + np.diag(l2) / 2, Z.T @ (2 * y - 1)), rtol=1e-10
    )
    rows.evaluate(step)
    assert_allclose(rows.gradient() + l2 * step, 0, atol=1e-10)


@dataclass
class PoissonLoss:
    """Half the Poisson deviance, for a mean of exp f."""

    y: np.ndarray
    w: np.ndarray
    n_scores = 1

    def subset(self, rows):
        return PoissonLoss(self.y[rows], self.w[rows])

    def value_and_derivatives(self, f):
        y, w, mean = self.y, self.w, np.exp(f)
        return LossDerivatives(w @ (mean - y * f - y + xlogy(y, y))[0], w * (y - mean), w * mean)

    def at_zero(self):
        return self.value_and_derivatives(np.zeros((1, len(self.y)))).value

    def project(self, dual):
        return np.minimum(dual, self.w * self.y)

    def dual_value(self, dual):
        y, mean = self.y, np.maximum(self.y - dual[0] / self.w, 0)
        return self.w @ (mean - xlogy(mean, mean) - y + xlogy(y, y))


def test_the_solver_and_its_bound_take_a_loss_that_has_no_classes():
    rng = np.random.default_rng(0)
    X = rng.normal(3, 1, size=(200, 4))
    y = rng.poisson(np.exp(X @ [0.5, -0.3, 0, 0.2])).astype(float)
    settings = Settings(C=0.1, l1_ratio=0, intercept=True, tol=1e-9, max_iter=50, threads=1)
    problem = Problem.of(X, np.ones(200), settings, Monitor())
    rows = problem.row_sums(PoissonLoss(y, problem.w))
    fit = problem.fit_of(rows, problem.minimise(rows, np.zeros((1, 5)), problem.gauge()))
    peer = PoissonRegressor(alpha=1 / (0.1 * 200), solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert fit.certificate.status == "optimal"
    assert_allclose(np.append(fit.coef, fit.intercept), [*peer.coef_, peer.intercept_], atol=1e-7)
