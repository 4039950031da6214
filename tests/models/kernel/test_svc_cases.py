"""Inputs on which other SVMs go wrong, and published results."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import MinMaxScaler

from separatrix import SVC, DataWarning, NotSeparableError
from tests.helpers import blobs, column


def test_large_units():
    X = column(0, 1, 2, 3) * 1e5
    model = SVC(kernel="linear", C=1).fit(X, [0, 1, 0, 1])
    assert_allclose(model.decision_function(X), [-1, -1 / 3, 1 / 3, 1], atol=1e-6)
    assert model.certificate_.status == "optimal"


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("offset", [1e4, 1e8])
def test_large_offset(offset, layout):
    X = layout(column(0, 1, 2, 3) + offset)
    model = SVC(kernel="linear", C=10).fit(X, [0, 0, 1, 1])
    assert_allclose(model.decision_function(X), [-3, -1, 1, 3], atol=1e-6)


def test_no_hard_margin():
    with pytest.raises(NotSeparableError) as caught:
        SVC(kernel="linear", C=np.inf).fit(column(0, 1, 2), [0, 1, 0])
    assert_allclose(caught.value.witness, [0.5, 1, 0.5], atol=1e-9)


def test_a_row_of_zero_weight_is_as_if_dropped():
    X = column(0, 1, 2, 3, 100)
    weighted = SVC().fit(X, [0, 0, 1, 1, 1], sample_weight=[1, 1, 1, 1, 0])
    dropped = SVC(gamma=0.8).fit(X[:4], [0, 0, 1, 1])  # The four rows have variance 5/4.
    assert_allclose(weighted.decision_function(X), dropped.decision_function(X), atol=1e-9)
    assert_array_equal(weighted.predict(X[:4]), [0, 0, 1, 1])


def test_a_class_of_zero_weight():
    X = column(0, 1, 5, 6, 10, 11)
    model = SVC(kernel="linear").fit(X, [0, 0, 1, 1, 2, 2], sample_weight=[0, 0, 1, 1, 1, 1])
    assert_array_equal(model.predict(X), [1, 1, 1, 1, 2, 2])
    assert_array_equal(model.decision_function(X).argmax(axis=1), [1, 1, 1, 1, 2, 2])
    assert_array_equal(model.classes_, [0, 1, 2])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_label_score_and_probability_pick_the_same_class(kernel):
    X = column(0, 1, 2, 3, 4, 10)
    with pytest.warns(DataWarning, match=r"Classes \[1\] have fewer than 5 rows"):
        model = SVC(kernel=kernel, probability=True).fit(X, [0, 0, 0, 0, 0, 1])
    assert_array_equal(model.predict(X), [0, 0, 0, 0, 0, 1])
    grid = np.linspace(-5, 15, 401)[:, None]
    assert_array_equal(model.decision_function(grid) > 0, model.predict(grid))
    assert_array_equal(model.predict_proba(grid).argmax(axis=1), model.predict(grid))


def test_renaming_the_classes_changes_no_prediction():
    X, y = blobs(60, 3, 2, distance=0.5)
    queries = np.random.default_rng(1).normal(size=(2000, 2))
    model = SVC(gamma=2, decision_function_shape="ovo").fit(X, y)
    a, b, c = (model.decision_function(queries) > 0).T
    assert np.count_nonzero((a == c) & (a != b)) > 10  # Each class has one vote there.
    for names in map(np.array, permutations("abc")):
        renamed = SVC(gamma=2).fit(X, names[y])
        assert_array_equal(renamed.predict(queries), names[model.predict(queries)])


@pytest.mark.parametrize("names", [*permutations("ab"), *permutations("abc")], ids="".join)
def test_an_exact_tie_goes_to_the_class_that_appears_first(names):
    X, y = np.zeros((6 * len(names), 1)), np.tile(names, 6)
    model = SVC(probability=True, random_state=0).fit(X, y)
    scores = model.decision_function(X[:1])
    by_score = int(scores[0] > 0) if len(names) == 2 else scores.argmax()
    assert model.predict(X[:1])[0] == names[0]
    assert model.classes_[by_score] == names[0]
    assert model.classes_[model.predict_proba(X[:1]).argmax()] == names[0]


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_input_with_64_bit_indices(kernel):
    X = sparse.csr_array(np.kron(np.eye(2), [[1.0, 0, 0, 0], [2.0, 0, 0, 0]]))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert_array_equal(SVC(kernel=kernel).fit(X, [0, 0, 1, 1]).predict(X), [0, 0, 1, 1])


# The guide has 96.15 for the second. One row scores 0.0002 there, and LIBSVM too gives 96.125 once
# its tolerance is small enough to settle that row.
@pytest.mark.parametrize(
    ("scaled", "C", "gamma", "percent"),
    [(False, 1, 0.25, 66.925), (True, 1, 0.25, 96.125), (True, 2, 2, 96.875)],
)
def test_the_practical_guide_of_hsu_chang_and_lin(data_dir, scaled, C, gamma, percent):
    X, y = load_svmlight_file(data_dir / "svmguide1")
    X_test, y_test = load_svmlight_file(data_dir / "svmguide1.t")
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X.toarray())
        X, X_test = scaler.transform(X.toarray()), scaler.transform(X_test.toarray())
    model = SVC(C=C, gamma=gamma, tol=1e-5).fit(X, y)
    assert 100 * model.score(X_test, y_test) == pytest.approx(percent, abs=1e-9)
    assert model.certificate_.status == "optimal"
