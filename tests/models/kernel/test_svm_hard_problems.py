"""The hard margin, and problems on which plain SMO is slow."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from separatrix import SVC, DataError, NotSeparableError
from separatrix._models.kernel.smo.subproblem import smo
from tests.helpers import blobs, column, gram, multipliers, svm_optimum, svm_values


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_hard_margin_by_hand(unit):
    model = SVC(kernel="linear", C=np.inf).fit(unit * column(0, 1, 3, 7), [0, 0, 1, 1])
    assert_allclose(model.coef_, [[1 / unit]])
    assert_allclose(model.intercept_, [-2])
    assert_array_equal(model.support_, [1, 2])
    assert_allclose(model.certificate_.objective, 0.5 / unit**2)


@pytest.mark.parametrize("n", [40, 300])
@pytest.mark.parametrize(("kernel", "distance"), [("linear", 30), ("rbf", 1), ("laplacian", 1)])
def test_the_hard_margin_against_a_qp_solver(kernel, distance, n):
    X, y = blobs(n, 2, distance=distance)
    signs = 2.0 * y - 1
    model = SVC(kernel=kernel, gamma=1, C=np.inf, tol=1e-6).fit(X, y)
    optimum = svm_optimum(gram(X, X, kernel), signs, np.inf)
    assert_allclose(model.certificate_.objective, optimum, rtol=1e-6)
    assert_allclose((signs * model.decision_function(X)).min(), 1, atol=1e-6)


@pytest.mark.parametrize("n", [60, 400])
@pytest.mark.parametrize("kernel", ["linear", "poly", "precomputed"])
def test_the_witness_is_a_point_in_both_hulls(kernel, n):
    X, y = blobs(n, 2, 2, distance=0.5)
    K = gram(X, X, "poly" if kernel == "poly" else "linear", degree=2, coef0=1)
    model = SVC(kernel=kernel, C=np.inf, gamma=1, degree=2, coef0=1)
    with pytest.raises(NotSeparableError, match="class 0 from class 1") as caught:
        model.fit(K if kernel == "precomputed" else X, y)
    witness = caught.value.witness
    assert witness.min() >= 0
    assert_allclose(np.bincount(y, witness), [1, 1])
    signed = witness * (2 * y - 1)
    assert signed @ K @ signed < 1e-10 * K.max()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_witness_names_its_classes_and_survives_pickling(kernel):
    with pytest.raises(NotSeparableError, match="class 'b' from class 'c'") as caught:
        SVC(kernel=kernel, C=np.inf).fit(column(9, 1, -9, 1, 0), list("cbacb"))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == str(caught.value)
    assert_allclose(copy.witness, [0, 1, 0, 1, 0], atol=1e-6)


def test_a_row_of_zero_weight_cannot_spoil_a_hard_margin():
    X = column(0, 1, 2)
    model = SVC(kernel="linear", C=np.inf).fit(X, [0, 1, 0], sample_weight=[1, 1, 0])
    assert_allclose(model.decision_function(X), [-1, 1, 3])


@pytest.mark.parametrize("kernel", ["precomputed", "callable"])
def test_a_hard_margin_refuses_an_indefinite_matrix(kernel):
    X, y = blobs(40, 2)
    model = SVC(C=np.inf, kernel=lambda A, B: gram(A, B, "sigmoid"))
    if kernel == "precomputed":
        model, X = SVC(C=np.inf, kernel=kernel), gram(X, X, "sigmoid")
    with pytest.raises(ValueError, match="not positive semidefinite"):
        model.fit(X, y)


@pytest.mark.parametrize("n", [100, 900])
@pytest.mark.parametrize(
    ("kernel", "gamma", "C"),
    [("rbf", 0.5, 1e5), ("rbf", 1e-3, 1e6), ("poly", 0.5, 1e4), ("linear", 1, 1e5)],
)
def test_large_c(kernel, gamma, C, n):
    X, y = blobs(n, 2, 3)
    model = SVC(kernel=kernel, gamma=gamma, C=C).fit(X, y)
    K, beta = gram(X, X, kernel, gamma), multipliers(model, n)
    lower, upper = svm_values(K, 2.0 * y - 1, np.full(n, C), beta, model.intercept_[0])
    assert model.certificate_.status == "optimal"
    assert abs(beta).max() <= C
    assert abs(beta.sum()) <= 1e-12 * abs(beta).sum()
    assert upper - lower <= 1e-3 * upper


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n", [50, 400])
def test_columns_in_very_different_units(n, layout):
    import cvxpy as cp

    Z, y = blobs(n, 2)
    units, signs = np.array([1e-3, 1, 1e3, 1e6]), 2.0 * y - 1
    # The reference solves for the weights of the unscaled columns, which is well conditioned.
    w, b = cp.Variable(4), cp.Variable()
    objective = cp.sum_squares(w / units) / 2 + cp.sum(cp.pos(1 - cp.multiply(signs, Z @ w + b)))
    optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    X = layout(Z * units + 100 * units)
    model = SVC(kernel="linear").fit(X, y)
    assert model.certificate_.status == "optimal"
    assert model.certificate_.objective == pytest.approx(optimum, rel=1e-6)
    assert_allclose(model.decision_function(X), Z @ w.value + b.value, atol=1e-3)


def test_a_tolerance_beyond_float64_ends_with_advice():
    with pytest.warns(ConvergenceWarning, match="can get no closer in float64"):
        model = SVC(tol=1e-300).fit(*blobs(60, 2))
    assert model.certificate_.status == "stopped"
    assert model.certificate_.gap < 1e-10


@pytest.mark.parametrize("n", [30, 300])
@pytest.mark.parametrize(
    "arguments", [{"gamma": 0}, {"kernel": "poly", "degree": 0}, {"kernel": "linear"}], ids=str
)
def test_a_constant_kernel_predicts_the_larger_class(arguments, n):
    X, y = np.ones((n, 2)), np.arange(n) % 3 > 0
    model = SVC(**arguments).fit(X, y)
    assert_allclose(model.decision_function(X), 1)
    assert model.certificate_.objective == pytest.approx(2 * n / 3)


def test_a_polynomial_kernel_far_from_the_origin_makes_no_false_claim():
    # The kernel cannot be centred, and values near 1e15 leave a score no digits.
    X, y = blobs(80, 2, 2)
    with pytest.warns(ConvergenceWarning, match="Scale the columns"):
        model = SVC(kernel="poly").fit(X + 300, y)
    assert model.certificate_.status == "stopped"


def distant_clusters(n):
    """Return overlapping classes whose distances are tiny beside their norms."""
    X, y = blobs(n, 2, 1, distance=1)
    return X / 2 + np.resize([[300], [-300]], X.shape), y


@pytest.mark.parametrize(("n", "C", "tol"), [(100, 1e9, 1e-3), (100, 100, 1e-9), (300, 1e4, 1e-7)])
def test_the_rounding_of_distances_is_in_the_certificate(n, C, tol):
    X, y = distant_clusters(n)
    with pytest.warns(ConvergenceWarning, match="no closer in float64"):
        model = SVC(C=C, gamma=1, tol=tol).fit(X, y)
    signs, beta, K = 2.0 * y - 1, multipliers(model, n), gram(X, X, "rbf")
    lower, upper = svm_values(K, signs, np.full(n, C), beta, model.intercept_[0])
    gradient = signs - K @ beta
    violation = gradient[beta < C * y].max() - gradient[beta > C * (y - 1)].min()
    assert tol < violation <= 2 * model.certificate_.residual
    assert (upper - lower) / upper <= model.certificate_.gap


def test_rounding_does_not_make_the_rbf_kernel_indefinite():
    with pytest.raises(NotSeparableError):
        SVC(C=np.inf, gamma=1).fit(*distant_clusters(100))


def test_smo_stays_in_its_block_when_the_gradient_has_overflowed():
    # Memory beyond the block is made to look like a pair that is worth a step.
    lower, upper, beta, gradient = numbers = np.zeros((4, 5000))
    K, scratch = np.zeros((5000, 2)), np.ones(20000)
    lower[:], upper[:], gradient[:2] = -1, 1, (-np.inf, 0)
    before = numbers[:, 2:].copy()
    assert smo(K, *numbers[:, :2], scratch, 1e-3, 0.0, 1) == 0
    assert not beta.any()
    assert_array_equal(numbers[:, 2:], before)


@pytest.mark.parametrize("n", [40, 600])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("C", [1e200, 1e290])
def test_scores_that_overflow_give_an_error_or_a_finite_model(C, sign, n):
    X, y = blobs(n, 2, 3)
    model = SVC(kernel="precomputed", C=C, max_iter=3000)
    with warnings.catch_warnings(action="ignore"):
        try:
            model.fit(sign * 1e240 * (X @ X.T) ** 3, y)
        except DataError as error:
            refusal = str(error)
        else:
            refusal = None
    if refusal:
        assert "overflows float64. Lower C" in refusal
    else:
        assert model.certificate_.status == "stopped"
        assert np.isfinite([*model.dual_coef_[0], *model.intercept_]).all()
