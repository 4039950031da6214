"""`verify` passes a sound SVM, and nothing else."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from separatrix import SVC, DataError, verify
from tests.helpers import blobs, gram, sparse_blobs

KERNELS = ["rbf", "linear", "precomputed", "callable"]


def fitted(kernel, classes, **arguments):
    X, y = blobs(60, classes)
    if kernel == "precomputed":
        X = gram(X, X, "rbf", 0.1)
    if kernel == "callable":
        return SVC(kernel=lambda A, B: gram(A, B, "rbf", 0.1), **arguments).fit(X, y), X, y
    return SVC(kernel=kernel, **arguments).fit(X, y), X, y


def assert_confirmed(model, X, y, weights=None):
    found, claimed = verify(model, X, y, weights), model.certificate_
    assert found.status == claimed.status
    assert found.objective == pytest.approx(claimed.objective, rel=1e-8)
    assert found.gap == pytest.approx(claimed.gap, abs=1e-8)
    assert found.residual == pytest.approx(claimed.residual, abs=1e-8)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", [*KERNELS, "poly", "laplacian", "sigmoid"])
def test_a_sound_model_passes(kernel, classes):
    model, X, y = fitted(kernel, classes)
    assert model.certificate_.status == ("stationary" if kernel == "sigmoid" else "optimal")
    assert_confirmed(model, X, y)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_weights_and_a_weightless_class(kernel, layout):
    X, y = sparse_blobs(800, 4)
    weights = np.random.default_rng(0).integers(0, 4, len(y)) * (y != 1)
    model = SVC(kernel=kernel, class_weight="balanced").fit(layout(X), y, weights)
    assert_confirmed(model, X, y, weights)
    assert_confirmed(model, sparse.csr_array(X), y, weights)
    assert verify(model, X, y).status == "stopped"


def test_a_hard_margin_passes():
    assert_confirmed(*fitted("rbf", 3, C=np.inf))


@pytest.mark.parametrize("max_iter", [0, 5])
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_stopped_fit_is_measured_as_it_is(kernel, max_iter):
    with pytest.warns(ConvergenceWarning):
        model, X, y = fitted(kernel, 3, max_iter=max_iter)
    assert_confirmed(model, X, y)


def shrink_multipliers(model):
    model.dual_coef_ *= 0.9


def unbalance_multipliers(model):
    # Far too little to show in the gap: only the constraint can tell.
    model.dual_coef_[0, np.argmax(model.dual_coef_[0])] -= 1e-6


def lower_the_bound(model):
    model.C *= 1 - 1e-6


def spoil_a_multiplier(model):
    model.dual_coef_[0, 0] = np.nan


def move_the_intercept(model):
    model.intercept_[-1] += 0.01


def spoil_the_intercept(model):
    model.intercept_[-1] = np.nan


def name_another_row(model):
    model.support_[0] = np.setdiff1d(np.arange(60), model.support_)[0]


def name_a_row_twice(model):
    model.support_[0] = model.support_[1]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "alter",
    [
        shrink_multipliers,
        unbalance_multipliers,
        lower_the_bound,
        spoil_a_multiplier,
        move_the_intercept,
        spoil_the_intercept,
        name_another_row,
        name_a_row_twice,
    ],
)
def test_an_altered_model_fails(alter, kernel, classes):
    model, X, y = fitted(kernel, classes, C=0.9)
    alter(model)
    assert verify(model, X, y).status == "stopped"


@pytest.mark.parametrize("kernel", ["rbf", "linear", "callable"])
def test_an_altered_support_vector_fails(kernel):
    model, X, y = fitted(kernel, 3)
    model.support_vectors_[0, 0] += 0.01
    assert verify(model, X, y).status == "stopped"


def test_altered_linear_weights_fail():
    model, X, y = fitted("linear", 2)
    model._coef *= 1.05
    assert verify(model, X, y).status == "stopped"


@pytest.mark.parametrize("kernel", ["rbf", "linear", "callable"])
def test_other_data_fails(kernel):
    model, X, y = fitted(kernel, 2)
    relabelled = y.copy()
    relabelled[np.setdiff1d(np.arange(60), model.support_)[0]] ^= 1
    assert verify(model, X, relabelled).status == "stopped"
    assert verify(model, blobs(60, 2, seed=1)[0], y).status == "stopped"
    assert verify(model, X, y, np.full(60, 2)).status == "stopped"


def test_data_that_cannot_be_the_training_set_is_refused():
    model, X, y = fitted("rbf", 2)
    with pytest.raises(DataError, match="fitted on 60 rows, and X has 59"):
        verify(model, X[1:], y[1:])
    with pytest.raises(DataError, match=r"y holds \[2\]"):
        verify(model, X, y + 1)
    with pytest.raises(DataError, match="only one class"):
        verify(model, X, 0 * y)
