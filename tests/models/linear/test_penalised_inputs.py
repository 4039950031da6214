"""`LogisticRegression` and `LinearSVC` on awkward data, under limits, and beside scikit-learn."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from separatrix import DataError, LinearSVC, LogisticRegression, verify
from tests.helpers import blobs, column
from tests.models.linear.helpers import fit_quietly

MODELS = [
    LogisticRegression(),
    LogisticRegression(l1_ratio=1),
    LinearSVC(),
    LinearSVC(penalty="l1"),
    LinearSVC(loss="hinge"),
]
X, Y = blobs(60, 3, 4)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_huge_values_act_as_a_huge_c(model):
    huge, free = clone(model).fit(X * 1e150, Y), clone(model).set_params(C=1e9).fit(X, Y)
    assert huge.certificate_.objective == pytest.approx(free.certificate_.objective / 1e9, rel=2e-4)
    assert verify(huge, X * 1e150, Y).status == "optimal"


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_an_objective_that_underflows_to_zero(loss):
    X = blobs(400, 2, 2)[0] * 1e200
    model = LinearSVC(loss=loss).fit(X, X[:, 0] > 0)
    assert (model.certificate_.status, model.score(X, X[:, 0] > 0)) == ("optimal", 1)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()], ids=repr)
def test_too_many_weights_for_memory_are_refused(model):
    with pytest.raises(DataError, match=r"on 3000 classes.*GB of memory"):
        model.fit(sparse.csr_array((3000, 2**30)), np.arange(3000))


def test_the_intercept_is_not_penalised():
    X, y = column(100, 101, 102, 103), [0, 0, 1, 1]
    assert LinearSVC(C=10).fit(X, y).predict(X).tolist() == y


def test_the_hinge_with_large_units_and_offsets():
    X = column(0, 1, 2, 3)
    model = LinearSVC(loss="hinge").fit(X * 1e5, [0, 1, 0, 1])
    assert_allclose(model.decision_function(X * 1e5), [-1, -1 / 3, 1 / 3, 1], atol=1e-4)
    model = LinearSVC(loss="hinge", C=10).fit(X + 1e4, [0, 0, 1, 1])
    assert_allclose(model.decision_function(X + 1e4), [-3, -1, 1, 3], atol=1e-6)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_class_of_zero_weight_is_never_predicted(model):
    X, y, s = column(0, 1, 5, 6, 10, 11), [0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 1]
    model = clone(model).fit(X, y, s)
    assert model.predict(X).tolist() == [1, 1, 1, 1, 2, 2]
    assert verify(model, X, y, s).status == "optimal"


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}], ids=str)
@pytest.mark.parametrize(
    "model", [*MODELS, LogisticRegression(C=np.inf), LogisticRegression(firth=True)], ids=repr
)
def test_a_limit_is_named(model, limit):
    with pytest.warns(ConvergenceWarning, match=f"reached {next(iter(limit))}="):
        model = clone(model).set_params(**limit).fit(X, Y)
    assert model.certificate_.status == verify(model, X, Y).status == "stopped"


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_an_impossible_tolerance_ends(model):
    model = fit_quietly(clone(model).set_params(tol=1e-300), *blobs(600, 2, 12))
    assert model.certificate_.gap < 1e-9
    assert np.max(model.n_iter_) < model.max_iter


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [
        (LogisticRegression, linear_model.LogisticRegression, {"class_weight": "balanced"}),
        (LinearSVC, svm.LinearSVC, {"fit_intercept": False, "C": 0.5}),
    ],
)
def test_scikit_learn_finds_the_same_model(ours, theirs, options, classes):
    X, y = blobs(100, classes, 4)
    X, y = X[10:], y[10:]
    defaults = {k: v for k, v in theirs().get_params().items() if k != "solver"}
    if sklearn.__version__.startswith("1.9."):  # The release whose arguments ours keep.
        assert defaults.items() <= ours().get_params().items()
    mine, other = ours(**options).fit(X, y), theirs(tol=1e-10, **options).fit(X, y)
    assert_allclose(mine.sparsify().decision_function(X), other.decision_function(X), atol=1e-5)
    assert_allclose(mine.densify().coef_, other.coef_, atol=1e-5)
    assert np.shape(mine.n_iter_) == np.shape(other.n_iter_)


def test_penalty_is_the_older_name():
    for old, new in [("l1", {"l1_ratio": 1}), (None, {"C": np.inf}), ("l2", {"solver": "saga"})]:
        assert_array_equal(
            LogisticRegression(old).fit(X, Y).coef_, LogisticRegression(**new).fit(X, Y).coef_
        )
    with pytest.warns(UserWarning, match="overrides l1_ratio"):
        LogisticRegression("l2", l1_ratio=0.5).fit(X, Y)
    with pytest.warns(UserWarning, match="will ignore the C of 4"):
        LogisticRegression(None, C=4).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (LinearSVC(multi_class="crammer_singer"), "crammer_singer"),
        (LinearSVC(penalty="l1", loss="hinge"), "penalty='l1' and loss='hinge'"),
        (LinearSVC(C=np.inf), "'C'"),
        (LogisticRegression(solver="adam"), "'solver'"),
        (LogisticRegression(l1_ratio=2), "'l1_ratio'"),
        (LogisticRegression(C=1e300), "C times the mean weight"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(X, Y)
