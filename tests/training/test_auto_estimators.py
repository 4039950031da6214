"""`AutoClassifier` and `AutoRegressor` in scikit-learn's tools, on a raw frame."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import cross_val_score

import separatrix as sx
from separatrix import AutoClassifier, AutoRegressor, DataError
from separatrix._runtime import threads
from separatrix._training import auto

QUICK = {"model": "additive", "tune": False, "holdout": 0}


def _frame(n=150):
    rng = np.random.default_rng(0)
    size, town = rng.normal(size=n), rng.choice(["Oslo", "Lyon", "Bern"], n)
    words = rng.choice(["red", "old", "big", "dry", "new", "odd", "wet", "shy"], (n, 8))
    frame = pd.DataFrame(
        {
            "size": np.where(np.arange(n) % 25 == 3, np.nan, size),
            "town": np.where(np.arange(n) % 30 == 4, None, town),
            "grade": pd.Categorical(rng.choice(["a", "b"], n)),
            "note": [" ".join(row) for row in words],
        }
    )
    return frame, 2 * size + 2 * (town == "Oslo") + 0.2 * rng.normal(size=n)


X, NUMBERS = _frame()
CODES = np.digitize(NUMBERS, [-0.5, 1.5])
both = pytest.mark.parametrize(
    ("kind", "y"),
    [(AutoClassifier, np.where(NUMBERS > 0.5, "yes", "no")), (AutoRegressor, NUMBERS)],
    ids=["classifier", "regressor"],
)


@both
def test_by_default_it_is_train(kind, y, monkeypatch):
    calls, signature = [], inspect.signature(sx.train)

    def recorded(*arguments, **named):
        calls.append((signature.bind(*arguments, **named).arguments, sx.train(*arguments, **named)))
        return calls[-1][1]

    monkeypatch.setattr(auto, "train", recorded)
    model = kind(holdout=0).fit(X[:60], pd.Series(y[:60], name="answer"))
    ((given, trained),) = calls
    table, *_ = given.values()
    assert (table.columns, table["answer"].to_list()) == ([*X, "answer"], y[:60].tolist())
    assert_array_equal(table["size"], X["size"][:60])
    changed = {k: v for k, v in list(given.items())[1:] if v != signature.parameters[k].default}
    assert changed == {"target": "answer", "task": kind._TASK, "metric": None, "holdout": 0}
    assert_array_equal(model.predict(X), trained.predict(X))
    assert model.model_.report_["target"] == "answer"
    trials = trained.report_["leaderboard"]
    assert model.leaderboard_.select("model", "score").rows() == [
        (t["model"], t["score"]) for t in trials
    ]


@both
def test_clone_pickle_and_cross_validation(kind, y):
    model = kind(**QUICK, drop=["grade"]).fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    assert clone(model).get_params() == model.get_params()
    assert cross_val_score(model, X, y, cv=3, error_score="raise").min() > 0.75


@both
def test_permutation_importance_finds_the_columns_that_matter(kind, y):
    found = permutation_importance(kind(**QUICK).fit(X, y), X, y, n_repeats=2, random_state=0)
    assert X.columns[np.argsort(-found.importances_mean)[:2]].tolist() == ["size", "town"]


@both
def test_partial_dependence_of_a_number_and_of_a_category(kind, y):
    model, rows = kind(**QUICK).fit(X, y), X.dropna()
    by_size = partial_dependence(model, X, ["size"], custom_values={"size": [-1.0, 0.0, 1.0]})
    assert (np.diff(by_size["average"][0]) > 0).all()
    by_town = partial_dependence(model, rows, ["town"], categorical_features=["town"])
    assert by_town["grid_values"][0][by_town["average"][0].argmax()] == "Oslo"


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "C", "a"]),
        np.array(["10", "9", "007"], object),
        np.array(["Yes", "yes", "yes "]),
        np.array(["NA", "", "?"]),
        np.array([7, -1, 200], np.int16),
        np.array([2.0, 0.0, 1.0]),
        np.array([True, False, False]),
        np.array(["2020-03-01", "2020-01-01", "2020-02-01"], "datetime64[s]"),
        pd.array([3, 1, 2], "Int64"),
        pd.Categorical(["z", "x", "y"], ["z", "y", "x"]),
    ],
    ids=lambda labels: "/".join(map(str, labels)),
)
def test_labels_come_back_as_they_were_given(labels):
    y = labels[CODES]
    model, given = AutoClassifier(**QUICK).fit(X, y), np.asarray(y)
    predicted = model.predict(X)
    assert_array_equal(model.classes_, np.unique(given), strict=True)
    assert predicted.dtype == given.dtype
    assert np.mean(predicted == given) > 0.8
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], predicted)
    assert sx.verify(model, X, y).status == "optimal"


@both
def test_any_kind_of_table_gives_the_same_model(kind, y):
    expected = kind(**QUICK).fit(X, y)
    polars = pl.DataFrame({name: X[name].tolist() for name in ("size", "grade", "note")})
    polars = polars.insert_column(1, pl.Series("town", [t if t == t else None for t in X["town"]]))
    for table in (polars, X.to_numpy(), X.to_numpy().tolist(), X.set_axis(range(4), axis=1)):
        for model in (expected, kind(**QUICK).fit(table, pl.Series(y))):
            assert model.score(table, y) == pytest.approx(expected.score(X, y), abs=1e-3)
    assert_array_equal(expected.predict(X[X.columns[::-1]]), expected.predict(X))
    assert expected.feature_names_in_.tolist() == list(X)


def test_a_column_can_be_read_as_text():
    y = X["note"].str.contains("red")
    model = AutoClassifier(**QUICK, text=["note"]).fit(X[:100], y[:100])
    assert model.model_.report_["columns"]["note"] == "text"
    assert model.score(X[100:], y[100:]) > y[100:].mean()


def test_weights_count_and_no_column_is_overwritten():
    table = pd.DataFrame({"target": np.arange(80) % 2, "sample_weight": np.arange(80) // 2 % 2})
    y, weights = 10.0 * table["target"] + (np.arange(80) < 40), np.where(np.arange(80) < 40, 9, 1)
    model = AutoRegressor(**QUICK, params={"alpha": 1e-4}).fit(table, y, sample_weight=weights)
    assert_allclose(model.predict(table[:2]), [0.9, 10.9], atol=1e-2)
    assert sx.verify(model, table, y, weights).status == "optimal"
    with pytest.raises(DataError, match="not the table that the model was trained on"):
        sx.verify(model, table, y + 1, weights)


@both
def test_it_saves_and_exports_its_table_model(kind, y, tmp_path):
    model = kind(**QUICK, drop=["note", "town", "grade"]).fit(X, y)
    assert model.certificate_ == model.model_.certificate_
    sx.save(model, tmp_path / "m.sepx")
    assert_array_equal(sx.load(tmp_path / "m.sepx").predict(X), model.predict(X))
    session = InferenceSession(sx.to_onnx(model).SerializeToString())
    found = session.run(None, {"size": X["size"].to_numpy()})[-1]
    assert_allclose(found, getattr(model, "predict_proba", model.predict)(X), atol=1e-9)


@both
def test_bad_input_is_refused_and_leaves_no_model(kind, y):
    model = kind(**QUICK).fit(X, y)
    with pytest.raises(DataError, match="has 2 features"):
        model.predict(np.zeros((3, 2)))
    with pytest.raises(DataError, match="150 rows and y has 149"):
        model.fit(X, y[1:])
    for use in (sx.to_onnx, lambda m: m.predict(X), lambda m: sx.verify(m, X, y)):
        with pytest.raises(NotFittedError):
            use(model)
    with pytest.raises(DataError, match="NaN"):
        model.fit(X, np.append(np.nan, CODES[1:]))
    with pytest.raises(TypeError, match="dense data is required"):
        model.fit(sparse.eye_array(150), y)


@both
def test_n_jobs_limits_the_threads_and_changes_nothing(kind, y, monkeypatch):
    model = kind(model="additive", holdout=0)
    expected = model.fit(X, y).predict(X)
    monkeypatch.setattr(threads._shared.pool, "submit", None)
    model.set_params(n_jobs=1).fit(X, y)
    monkeypatch.undo()
    assert_array_equal(model.predict(X), expected)
