"""Each mistake gets one message, which says what was found and where."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from separatrix import SVC, DataError, SeparatrixError

X = np.array([[0.0, 1], [1, 0], [2, 1], [3, 0]])
Y = [0, 0, 1, 1]


def spoiled(value):
    bad = X.copy()
    bad[2, 1] = value
    return bad


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("C", value) for value in (0, -1, np.nan, "1", None, True)],
        *[("gamma", value) for value in (-1, "big", np.inf)],
        *[("tol", value) for value in (0, np.inf)],
        *[("degree", value) for value in (-1, 2.5)],
        *[("max_iter", value) for value in (-2, 1.5, None)],
        *[("n_jobs", value) for value in (0, 1.5)],
        ("kernel", "gaussian"),
        ("coef0", np.nan),
        ("shrinking", "yes"),
        ("probability", "yes"),
        ("cache_size", 0),
        ("class_weight", "auto"),
        ("verbose", -1),
        ("decision_function_shape", "ova"),
        ("break_ties", None),
        ("random_state", -1),
        ("max_time", 0),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=f"The '{name}' parameter of SVC must be") as caught:
        SVC(**{name: value}).fit(X, Y)
    assert f"Got {value!r}" in str(caught.value)
    assert isinstance(caught.value, SeparatrixError)


@pytest.mark.parametrize("arguments", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}])
def test_a_hard_margin_needs_a_convex_problem(arguments):
    with pytest.raises(ValueError, match="not positive semidefinite"):
        SVC(C=np.inf, **arguments).fit(X, Y)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (spoiled(np.nan), "NaN at row 2, column 1"),
        (spoiled(-np.inf), "infinity at row 2, column 1"),
        (sparse.csc_array(spoiled(np.nan)), "NaN at row 2, column 1"),
        (pd.DataFrame(spoiled(np.nan), columns=["age", "dose"]), "row 2, column 'dose'"),
        (X[:, 0], "Expected 2D array"),
        (X[:0], "0 sample"),
        (X[:, :0], "0 feature"),
        (X[:3], "X has 3 rows and y has 4"),
        ([["a"], ["b"], ["c"], ["d"]], "could not convert string"),
        (X * 1j, "Complex data"),
        (X * 1e200, "too large or too small"),
        (X * 1e-200, "too large or too small"),
    ],
)
def test_bad_features(features, message):
    with pytest.raises(DataError, match=message):
        SVC().fit(features, Y)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "y is None"),
        ([1, 1, 1, 1], "only one class, 1"),
        ([0, 1, np.nan, 1], "y contains NaN at row 2"),
        ([0.5, 1.5, 0.25, 1], "Unknown label type"),
        (["a", None, "b", "b"], "y holds None at row 1"),
        ([0, None, 1, 1], "y holds None at row 1"),
        (["a", np.nan, "b", "b"], "y holds nan at row 1"),
        (pd.Series(["a", None, "b", "b"], dtype="string"), "y holds <NA> at row 1"),
        (pd.Series(["a", None, "b", "b"], dtype="category"), "y holds nan at row 1"),
        (np.eye(4), "1d array"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(DataError, match=message):
        SVC().fit(X, labels)


@pytest.mark.parametrize(
    ("sample_weight", "class_weight", "message"),
    [
        ([1, 1, 1], None, r"shape \(3,\)"),
        ([1, -1, 1, 1], None, "-1.0 at row 1"),
        ([1, 1, np.nan, 1], None, "nan at row 2"),
        ([0, 0, 0, 0], None, "Every sample weight is zero"),
        ([0, 0, 1, 1], None, "above zero hold only one class, 1"),
        (None, {1: 0}, "above zero hold only one class, 0"),
        (None, {"0": 2}, r"names \['0'\], but the classes in y are \[0, 1\]"),
        (None, {0: -1}, "not negative"),
        ([1e308] * 4, None, "weights add up to more than float64"),
        ([1e200] * 4, {0: 1e200}, "weights add up to more than float64"),
    ],
)
def test_bad_weights(sample_weight, class_weight, message):
    with pytest.raises(DataError, match=message):
        SVC(class_weight=class_weight).fit(X, Y, sample_weight)


@pytest.mark.parametrize(
    ("kernel", "data", "message"),
    [
        ("precomputed", X, "must be a square matrix"),
        ("precomputed", np.triu(np.ones((4, 4))), r"K\[0, 1\] is 1 and K\[1, 0\] is 0"),
        ("precomputed", sparse.eye_array(4), "Sparse precomputed"),
        (lambda A, B: A, X, r"returned shape \(4, 2\); it must return \(4, 4\)"),
        (lambda A, B: np.full((4, 4), np.nan), X, "kernel function's result contains NaN"),
        (lambda A, B: A @ B.T, X[:0], "no rows"),
        ("linear", X * 1e200, "linear kernel overflows"),
    ],
)
def test_bad_kernel_values(kernel, data, message):
    with pytest.raises(DataError, match=message):
        SVC(kernel=kernel).fit(data, Y)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed", lambda A, B: A @ B.T])
def test_bad_queries(kernel):
    data = X @ X.T if kernel == "precomputed" else X
    model = SVC(kernel=kernel).fit(data, Y)
    with pytest.raises(DataError, match="X has 1 features, but SVC is expecting"):
        model.predict(data[:, :1])
    with pytest.raises(DataError, match="NaN at row 0"):
        model.predict(data * np.nan)


def test_a_failed_fit_leaves_no_model():
    model = SVC().fit(X, Y)
    with pytest.raises(DataError):
        model.fit(X, [0, 0, 0, 0])
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize(
    ("kernel", "name", "value"),
    [
        ("rbf", "intercept_", np.zeros(1)),
        ("rbf", "kernel", lambda A, B: np.ones((len(A), len(B)))),
        (lambda A, B: A @ B.T, "kernel", "rbf"),
        ("precomputed", "support_", np.arange(4) + 10**9),
        ("precomputed", "support_", np.arange(4) - 10**9),
    ],
)
def test_altered_attributes_do_not_reach_compiled_code(kernel, name, value):
    data = X @ X.T if kernel == "precomputed" else X
    model = SVC(kernel=kernel, C=0.01).fit(data, [0, 1, 2, 2])
    setattr(model, name, value)
    with pytest.raises(ValueError, match="was altered"):
        model.predict(data)
