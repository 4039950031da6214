"""Changing the import is the whole migration: attributes, shapes and signs are scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import cross_val_predict

from separatrix import SVC
from tests.helpers import blobs, dense, gram, sparse_blobs

# LIBSVM keeps kernel values in float32, which limits how closely it can agree.
LIBSVM = 1e-4
KERNELS = {
    "linear": {},
    "rbf": {"gamma": 0.3},
    "laplacian": {"gamma": 0.3},
    "poly": {"gamma": 0.3, "degree": 2, "coef0": 1.0},
    "sigmoid": {"gamma": 0.01, "coef0": -0.5},
}


def both(X, y, sample_weight=None, **arguments):
    ours = SVC(tol=1e-8, **arguments).fit(X, y, sample_weight)
    return ours, svm.SVC(tol=1e-8, break_ties=True, **arguments).fit(X, y, sample_weight)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_attributes_and_scores(kernel, classes, layout):
    X, y = sparse_blobs(100, classes)
    X, y, queries = layout(X), np.array(list("abcde"))[y], layout(sparse_blobs(50, seed=5)[0])
    ours, theirs = both(X, y, kernel=kernel, C=0.5)
    for name in ("classes_", "support_", "n_support_", "class_weight_", "support_vectors_"):
        assert type(getattr(ours, name)) is type(getattr(theirs, name)), name
        assert_array_equal(dense(getattr(ours, name)), dense(getattr(theirs, name)), strict=True)
    for name in ("dual_coef_", "intercept_", *(["coef_"] if kernel == "linear" else [])):
        assert type(getattr(ours, name)) is type(getattr(theirs, name)), name
        mine, reference = dense(getattr(ours, name)), dense(getattr(theirs, name))
        assert_allclose(mine, reference, atol=LIBSVM, strict=True, err_msg=name)
    for name in ("fit_status_", "shape_fit_", "n_features_in_"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.n_iter_.sum() == ours.certificate_.iterations
    assert hasattr(ours, "coef_") == (kernel == "linear")
    assert_array_equal(ours.predict(queries), theirs.predict(queries), strict=True)
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        expected = theirs.decision_function(queries)
        assert_allclose(ours.decision_function(queries), expected, atol=LIBSVM, strict=True)


def test_arguments_and_defaults():
    ours, theirs = SVC().get_params(), svm.SVC().get_params()
    assert set(ours) - set(theirs) == {"max_time", "n_jobs"}
    assert {name for name in theirs if ours[name] != theirs[name]} <= {"cache_size", "probability"}
    assert not hasattr(SVC(**theirs).fit(*blobs()), "predict_proba")


@pytest.mark.parametrize(
    "arguments",
    [
        {"gamma": "auto"},
        {"kernel": "poly"},
        {"class_weight": "balanced"},
        {"class_weight": {0: 3.0, 2: 0.5}},
    ],
    ids=str,
)
def test_arguments_have_the_same_meaning(arguments):
    X, y = blobs()
    y[-20:] = 0
    ours, theirs = both(3 * X, y, **arguments)
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=LIBSVM)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", KERNELS)
def test_named_precomputed_and_callable_kernels_agree(kernel, classes):
    def function(A, B):
        return gram(A, B, kernel, **KERNELS[kernel])

    (X, y), queries = blobs(80, classes), blobs(30, seed=1)[0]
    common = {"tol": 1e-8, "decision_function_shape": "ovo"}
    theirs = svm.SVC(kernel="precomputed", **common).fit(function(X, X), y)
    expected = theirs.decision_function(function(queries, X))
    named = SVC(kernel=kernel, **KERNELS[kernel], **common).fit(X, y)
    precomputed = SVC(kernel="precomputed", **common).fit(function(X, X), y)
    called = SVC(kernel=function, **common).fit(X, y)
    assert_allclose(named.decision_function(queries), expected, atol=LIBSVM)
    assert_allclose(precomputed.decision_function(function(queries, X)), expected, atol=LIBSVM)
    assert_allclose(called.decision_function(queries), expected, atol=LIBSVM)
    assert precomputed.support_vectors_.shape == theirs.support_vectors_.shape
    assert_array_equal(precomputed.support_, theirs.support_)
    # Without convexity there is no bound to claim.
    for model in (named, precomputed, called):
        assert model.certificate_.status == ("stationary" if kernel == "sigmoid" else "optimal")
        assert (model.certificate_.gap is None) == (kernel == "sigmoid")


def test_a_callable_kernel_may_compare_anything():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = SVC(kernel=shared_letters, C=10).fit(["ab", "abc", "xy", "xyz"], [1, 1, 0, 0])
    assert_array_equal(model.predict(["ba", "zyx", "cab"]), [1, 0, 1])


@pytest.mark.parametrize(
    "layout", [sparse.coo_matrix, sparse.csr_array, pd.DataFrame, pl.DataFrame]
)
def test_a_callable_kernel_takes_any_table(layout):
    X, y = blobs()
    model = SVC(kernel=lambda A, B: dense(A) @ dense(B).T).fit(layout(X), y)
    expected = SVC(kernel="linear").fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(layout(X)), expected, atol=1e-7)


def test_cross_validation_cuts_a_precomputed_kernel_both_ways():
    X, y = blobs()
    found = cross_val_predict(SVC(kernel="precomputed"), X @ X.T, y, cv=3)
    assert_array_equal(found, cross_val_predict(SVC(kernel="linear"), X, y, cv=3))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_give_their_column_names(frame):
    X, y = blobs()
    table = frame(dict(zip("pqrs", X.T, strict=True)))
    model = SVC().fit(table, frame({"y": y})["y"])
    assert model.feature_names_in_.tolist() == list("pqrs")
    assert_allclose(model.decision_function(table), SVC().fit(X, y).decision_function(X), atol=1e-9)


def test_a_refit_keeps_nothing_of_the_last_fit():
    X, y = blobs()
    model = SVC(kernel="linear", probability=True).fit(pd.DataFrame(X, columns=list("pqrs")), y)
    model.set_params(kernel=lambda A, B: np.equal.outer(A, B), probability=False)
    model.fit(["a", "b"], [0, 1])
    for name in ("feature_names_in_", "n_features_in_", "coef_", "predict_proba"):
        assert not hasattr(model, name), name
    assert len(model.probA_) == 0


def test_pickling_keeps_every_bit():
    X, y = blobs()
    model = SVC(probability=True).fit(X, y)
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert copy.certificate_ == model.certificate_


def test_a_callable_kernel_is_shown_a_bounded_block_at_a_time(monkeypatch):
    sizes = []

    def function(A, B):
        sizes.append(len(A) * len(B))
        return A @ B.T

    X, y = blobs()
    model, expected = SVC(kernel=function).fit(X, y), SVC(kernel="linear").fit(X, y)
    monkeypatch.setattr("separatrix._models.kernel.arguments._CALL_NUMBERS", 1000)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-7)
    assert max(sizes[1:]) <= 1000
