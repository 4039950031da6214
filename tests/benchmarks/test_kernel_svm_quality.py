"""The harness's own measure of an SVM, against a hand solution, CVXPY and scikit-learn."""

from itertools import combinations
from typing import Any

import cvxpy as cp
import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from benchmarks.datasets import Array, scale_gamma
from benchmarks.quality import kernel_svm
from benchmarks.quality.kernel_svm import Parameters, measure

C, GAMMA = 3.0, 0.4


def overlapping(classes: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(classes)
    y = rng.permutation(np.arange(25 * classes) % classes)
    return rng.normal(size=(classes, 3))[y] + rng.normal(size=(len(y), 3)), y


def fitted(X: Array, y: Array, tol: float = 1e-8) -> Parameters:
    return Parameters.of(SVC(C=C, gamma=GAMMA, tol=tol).fit(X, y))


def optimum(X: Array, positive: Array) -> float:
    """Solve the primal, in features whose inner products are the kernel."""
    values, vectors = np.linalg.eigh(rbf_kernel(X, gamma=GAMMA))
    features = vectors * np.sqrt(values.clip(0))
    a, b = cp.Variable(len(X)), cp.Variable()
    hinge = cp.pos(1 - cp.multiply(2.0 * positive - 1, features @ a + b))
    return float(
        cp.Problem(cp.Minimize(cp.sum_squares(a) / 2 + C * cp.sum(hinge))).solve("CLARABEL")
    )


def test_two_distant_points_by_hand() -> None:
    # K = I and α = ½: the scores are ∓½, the primal is ¼ + C and the dual is ¾.
    model = Parameters(np.array([0, 1]), np.array([[-0.5, 0.5]]), np.zeros(1))
    quality = measure(model, np.array([[0.0], [100.0]]), np.array([0, 1]), C, GAMMA)
    assert quality == pytest.approx((1.0, (C - 0.5) / (C + 0.25), C + 0.25))


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_an_optimum_has_the_objective_that_cvxpy_finds(classes: int) -> None:
    X, y = overlapping(classes)
    pairs = [(np.isin(y, pair), pair[0]) for pair in combinations(range(classes), 2)]
    best = sum(optimum(X[rows], y[rows] == first) for rows, first in pairs)
    quality = measure(fitted(X, y), X, y, C, GAMMA)
    assert quality.objective == pytest.approx(best, rel=1e-5)
    assert quality.kkt_violation < 1e-5
    assert abs(quality.gap) < 1e-5


def test_an_early_stop_shows_and_the_gap_bounds_its_cost() -> None:
    X, y = overlapping(2)
    quality = measure(fitted(X, y, tol=0.3), X, y, C, GAMMA)
    assert 0.03 < quality.kkt_violation <= 0.3
    assert 1e-4 < 1 - optimum(X, y == 1) / quality.objective <= quality.gap


@pytest.mark.parametrize("classes", [2, 4])
def test_a_damaged_model_is_noticed(classes: int) -> None:
    X, y = overlapping(classes)
    good = fitted(X, y)
    shifted = good.intercept.copy()
    shifted[-1] += 0.1  # one pair alone
    for bad in (
        good._replace(intercept=shifted),
        good._replace(dual_coef=0.9 * good.dual_coef),
        good._replace(support=good.support[:0], dual_coef=good.dual_coef[:, :0]),
    ):
        quality = measure(bad, X, y, C, GAMMA)
        assert quality.kkt_violation > 0.05
        assert quality.gap > 1e-3


@pytest.mark.parametrize(("bound", "gamma"), [(C / 2, GAMMA), (2 * C, GAMMA), (C, 2 * GAMMA)])
def test_the_optimum_of_another_problem_is_noticed(bound: float, gamma: float) -> None:
    X, y = overlapping(2)
    assert measure(fitted(X, y), X, y, bound, gamma).kkt_violation > 0.05


@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid", "rbf"])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_other_kernels_and_sparse_rows(
    kernel: str, form: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(kernel_svm, "_FEW_COLUMNS", 0)
    X, y = overlapping(3)
    X = form(X * (X > 0))
    model = Parameters.of(SVC(C=C, kernel=kernel, tol=1e-8).fit(X, y))  # with gamma="scale"
    assert measure(model, X, y, C, scale_gamma(X), kernel).kkt_violation < 1e-4
    other = "rbf" if kernel == "linear" else "linear"
    assert measure(model, X, y, C, scale_gamma(X), other).kkt_violation > 0.05


def test_float32_rounding_at_a_bound_is_not_a_violation() -> None:
    X, y = overlapping(2)
    model = fitted(X, y)
    rounded = model._replace(dual_coef=model.dual_coef * (1 - 2.0**-23))
    assert measure(rounded, X, y, C, GAMMA).kkt_violation < 1e-4


def test_neither_order_nor_block_size_matters(monkeypatch: pytest.MonkeyPatch) -> None:
    X, y = overlapping(3)
    model = fitted(X, y, tol=0.1)
    expected = measure(model, X, y, C, GAMMA)
    monkeypatch.setattr(kernel_svm, "_BLOCK_NUMBERS", 100)
    backwards = model._replace(support=model.support[::-1], dual_coef=model.dual_coef[:, ::-1])
    assert measure(backwards, X, y, C, GAMMA) == pytest.approx(expected)
