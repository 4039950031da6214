"""`LogisticRegressionCV`, against scikit-learn's and against separate fits."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score

import separatrix as sx
from separatrix import DataError, LogisticRegression, LogisticRegressionCV, verify
from separatrix._models.linear.logistic import cross_validated
from tests.helpers import blobs

CS = [0.01, 10.0, 0.3]
ATTRIBUTES = [
    "C_",
    "Cs_",
    "coef_",
    "coefs_paths_",
    "intercept_",
    "l1_ratio_",
    "l1_ratios_",
    "scores_",
]


def sample(classes):
    X, y = blobs(150, classes, 4)
    return X, np.array(list("abcd"))[y], np.random.default_rng(0).uniform(0.5, 2, len(y))


def assert_same(ours, theirs):
    assert isinstance(ours, dict) == isinstance(theirs, dict)
    if isinstance(ours, dict):
        assert list(ours) == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    assert np.shape(ours) == np.shape(theirs)
    assert_allclose(np.array(ours, float), np.array(theirs, float), atol=1e-5)


@pytest.mark.skipif(
    "use_legacy_attributes" not in linear_model.LogisticRegressionCV().get_params(),
    reason="needs scikit-learn 1.8",
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": "neg_log_loss", "use_legacy_attributes": False, "class_weight": "balanced"},
        {"scoring": "balanced_accuracy", "l1_ratios": [0.0], "fit_intercept": False},
        {"scoring": "neg_log_loss", "refit": False},
    ],
    ids=str,
)
def test_the_attributes_are_scikit_learns(classes, options):
    X, y, s = sample(classes)
    options = {"Cs": CS, "cv": 3, "tol": 1e-10, "use_legacy_attributes": True, **options}
    ours = LogisticRegressionCV(**options).fit(X, y, s)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        theirs = linear_model.LogisticRegressionCV(solver="newton-cholesky", **options).fit(X, y, s)
        assert ours.score(X, y, s) == pytest.approx(theirs.score(X, y, sample_weight=s), abs=1e-5)
    for name in ATTRIBUTES:
        assert_same(getattr(ours, name), getattr(theirs, name))
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert verify(ours, X, y, s).status == ("optimal" if ours.refit else "trained")
    ours.coef_[0, 0] += 0.5
    assert verify(ours, X, y, s).status == "stopped"


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_it_is_a_grid_search_over_separate_fits(classes, layout):
    (X, y, _), ratios, options = sample(classes), [0, 0.5, 1], {"cv": 3, "scoring": "neg_log_loss"}
    X = layout(X * (np.abs(X) > 1))
    model = LogisticRegressionCV(Cs=CS, l1_ratios=ratios, use_legacy_attributes=False, **options)
    model.set_params(tol=1e-10).fit(X, y)
    grid = [LogisticRegression(C=C, l1_ratio=r, tol=1e-10) for r in ratios for C in CS]
    scores = np.array([cross_val_score(each, X, y, **options) for each in grid])
    assert_allclose(model.scores_.reshape(3, -1).T, scores, atol=1e-6)
    best = grid[scores.mean(axis=1).argmax()].fit(X, y)
    assert (model.C_, model.l1_ratio_) == (best.C, best.l1_ratio)
    assert_allclose(model.predict_proba(X), best.predict_proba(X), atol=1e-6)
    assert model.certificate_.objective == pytest.approx(best.certificate_.objective)


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(cross_validated, "_MIN_THREAD_NUMBERS", 0)
    X, y, _ = sample(3)
    one, three = (LogisticRegressionCV(Cs=4, n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(one.coefs_paths_["a"], three.coefs_paths_["a"])
    assert_array_equal(one.coef_, three.coef_)


@pytest.mark.parametrize("refit", [True, False])
def test_a_fold_may_lack_a_class(refit):
    X, y, _ = sample(3)
    y[:2] = "d"
    model = LogisticRegressionCV(Cs=CS, cv=KFold(3), scoring="neg_log_loss", refit=refit).fit(X, y)
    assert np.isfinite(model.scores_["d"]).all()
    assert 0 < np.abs(model.intercept_).max() < 30
    assert verify(model, X, y).status == ("optimal" if refit else "trained")


def test_a_fold_with_no_weight_takes_no_part():
    (X, y, _), options = sample(2), {"Cs": CS, "scoring": "neg_log_loss"}
    s, folds = np.arange(150) >= 50, list(KFold(3).split(X))
    whole, rest = (LogisticRegressionCV(cv=cv, **options).fit(X, y, s) for cv in (folds, folds[1:]))
    assert whole.C_ == rest.C_ != CS[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"Cs": []}, "'Cs' parameter"),
        ({"Cs": [1, np.inf]}, "'Cs' parameter"),
        ({"l1_ratios": [2]}, "'l1_ratios' parameter"),
        ({"penalty": "elasticnet"}, "l1_ratios must be specified"),
        ({"scoring": "luck"}, "'scoring' parameter"),
        ({"cv": "five"}, "'cv' parameter"),
        ({"cv": []}, "no folds"),
    ],
)
def test_bad_settings(options, words):
    with pytest.raises(sx.SeparatrixError, match=words):
        LogisticRegressionCV(**options).fit(*sample(2))


def test_a_fold_of_one_class_is_refused():
    with pytest.raises(DataError, match=r"Fold 0 .* only one class"):
        LogisticRegressionCV(cv=KFold(2)).fit(np.eye(4), [0, 0, 1, 1])


def test_fits_that_stop_short_are_counted():
    with pytest.warns(ConvergenceWarning) as caught:
        model = LogisticRegressionCV(Cs=CS, max_time=1e-9).fit(*sample(3))
    assert "15 of the folds' 15 fits stopped short" in str(caught[0].message)
    assert model.certificate_.status == "stopped"


def test_it_is_saved_and_exported(tmp_path):
    X, y, _ = sample(3)
    sx.save(model := LogisticRegressionCV(Cs=CS, l1_ratios=[0, 1]).fit(X, y), tmp_path / "cv.sepx")
    loaded = sx.load(tmp_path / "cv.sepx")
    for name in [*ATTRIBUTES, "n_iter_"]:
        assert_same(getattr(loaded, name), getattr(model, name))
    assert verify(loaded, X, y).status == "optimal"
    session = InferenceSession(sx.to_onnx(loaded).SerializeToString())
    assert_allclose(session.run(["probabilities"], {"X": X})[0], model.predict_proba(X), atol=1e-12)
