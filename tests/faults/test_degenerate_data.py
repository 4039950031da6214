"""Degenerate data ends in a sound model or a clear error, and is left as it was."""

from contextlib import nullcontext
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from separatrix import DataError, verify
from tests.faults.estimators import answers, every_estimator, new, quietly, rows

pytestmark = [every_estimator, quietly]

X, Y = rows()
CASES = {
    "one row a class": (X[:3], Y[:3]),
    "all rows equal": (np.ones((9, 2)), np.array([1, 2, 2] * 3)),
    "all zero": (sparse.csr_array((9, 5)), np.array([1, 2, 3] * 3)),
    "opposite labels": (np.vstack([X, X]), np.repeat([1, 2], 60)),
    "constant and duplicate columns": (np.column_stack([X, X, np.full(60, 0.3)]), Y),
    "wide": rows(12, 3, 300),
    "500 classes": rows(500, 500, 8, distance=4),
    "tiny": (X * 1e-150, Y),
    "large": (X * 1e8, Y),
    "huge": (X * 1e150, Y),
    "offset": (16 * X + 1e9, Y),
    "one outlier": (np.vstack([X, [1e7, 0, 0, 0]]), np.append(Y, 1)),
}
REFUSED = {("mlp-regressor", "huge"): "diverged"}
REFUSED |= {("logistic-cv", case): "n_splits=2" for case in ("one row a class", "500 classes")}
# Too ill-conditioned for these solvers, which must say so.
STOPPED = {("minimum-norm-steps", "one outlier"), ("svc-linear", "huge"), ("svc-poly", "offset")}
STOPPED |= {("svr-linear", "huge"), *product(["kernel-ridge"], ["large", "huge", "offset"])}
# These would take seconds over 500 classes, so they get 30.
SLOW_BY_CLASS = ("svc", "perceptron", "linear-svc-", "logistic-l1")
# These make no claim to an optimum.
UNCERTIFIED = ("perceptron", "mlp", "rbm", "boltzmann")


@pytest.mark.filterwarnings("ignore:The number of unique classes")  # from older splitters
@pytest.mark.parametrize("case", CASES)
def test_degenerate_data(name, case):
    (X, y), model = CASES[case], new(name, n_iter=2)
    if case == "500 classes" and name.startswith(SLOW_BY_CLASS):
        X, y = X[:30], y[:30]
    bounded = name.startswith(("rbm", "boltzmann")) and X.max() > 1
    if words := "takes values from 0 to 1" if bounded else REFUSED.get((name, case)):
        with pytest.raises(DataError, match=words):
            model.fit(X, y)
        return
    short = (name, case) in STOPPED
    with pytest.warns(ConvergenceWarning) if short else nullcontext():
        status = model.fit(X, y).certificate_.status
    assert verify(model, X, y).status == status
    if name.startswith("learned-kernel"):  # Only its final solve is certified.
        assert (status, model.certificate_.gap < 1e-6) == ("trained", True)
    elif name == "perceptron-lp" or not name.startswith(UNCERTIFIED):
        assert status == ("stopped" if short else "optimal")
    assert np.isfinite(model.certificate_.objective)
    assert np.isfinite(answers(model, X)).all()
    if hasattr(model, "predict_proba"):
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def with_wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def untidy(X):
    """Return X in CSR form with each entry stored as two halves, and the columns out of order."""
    tidy = sparse.csr_array(X[:, ::-1])
    columns = np.repeat(X.shape[1] - 1 - tidy.indices, 2)
    return sparse.csr_array((np.repeat(tidy.data / 2, 2), columns, 2 * tidy.indptr), X.shape)


def strided(X):
    return X.repeat(2, axis=-1)[..., ::2]


@cache
def weighted_answers(name):
    weights = np.linspace(0.5, 2, len(Y))
    return answers(new(name, class_weight="balanced").fit(X, Y, sample_weight=weights), X)


@pytest.mark.parametrize("writeable", [True, False], ids=["writeable", "read-only"])
@pytest.mark.parametrize(
    "layout", [np.array, np.asfortranarray, strided, with_wide_indices, untidy]
)
def test_any_layout_gives_the_same_model_and_is_neither_changed_nor_kept(name, layout, writeable):
    data, y, weights = layout(X), strided(Y), np.linspace(0.5, 2, len(Y))
    parts = [data.data, data.indices, data.indptr] if sparse.issparse(data) else [data]
    arrays = [*parts, y, weights]
    before = [array.copy() for array in arrays]
    for array in arrays:
        array.flags.writeable = writeable
    model = new(name, class_weight="balanced").fit(data, y, sample_weight=weights)
    found = answers(model, data)
    verify(model, data, y, weights)
    for array, original in zip(arrays, before, strict=True):
        assert_array_equal(array, original)
    assert_allclose(found, weighted_answers(name), atol=1e-6)
    for array in arrays if writeable else ():
        array[:] = 0
    assert_allclose(answers(model, X), found, atol=1e-9)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_a_frame_gives_the_same_model(name, frame):
    found = answers(new(name).fit(frame(X), Y), frame(X))
    assert_allclose(found, answers(new(name).fit(X, Y), X), atol=1e-6)


def test_sparse_indices_that_leave_the_matrix_are_refused(name):
    model = new(name).fit(X, Y)
    faults = [("indices", 60), ("indices", -1), ("indptr", 10**6), ("indptr", -1)]
    for layout, (part, value) in product([sparse.csr_array, sparse.csc_matrix], faults):
        broken = layout(X)
        getattr(broken, part)[2] = value
        for call in (new(name).fit, partial(verify, model), lambda X, _: answers(model, X)):
            with pytest.raises(DataError, match=f"X.{part}"):
                call(broken, Y)


def test_more_columns_than_an_index_holds_are_refused(name):
    with pytest.raises(DataError, match="the limit is 2,147,483,647"):
        new(name).fit(sparse.csr_array((2, 2**31)), [0, 1])
