from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import separatrix
from separatrix import DataError, DataWarning, read_table, verify

train = partial(separatrix.train, model="svm")


@pytest.fixture(scope="module")
def model(penguins):
    return train(penguins, "species", tune=False)


def test_frames_give_the_model_that_the_file_gives(model, penguins):
    expected = model.predict_proba(penguins)
    for frame in (
        pd.read_csv(penguins),
        pl.read_csv(penguins, null_values="NA"),
        read_table(penguins),
    ):
        other = train(frame, "species", tune=False)
        np.testing.assert_allclose(other.predict_proba(penguins), expected, atol=1e-9)
        assert verify(model, frame).status == "optimal"


def test_units_and_offsets_change_nothing(model, penguins):
    frame = read_table(penguins).with_columns(pl.col("body_mass_g") * 1e6, pl.col("year") + 1e9)
    other = train(frame, "species", tune=False)
    np.testing.assert_allclose(other.predict_proba(frame), model.predict_proba(penguins), atol=1e-5)


def test_columns_are_matched_by_name(model, penguins):
    frame = read_table(penguins).drop("species")
    moved = frame.select(frame.columns[::-1]).rename({"body_mass_g": "Body Mass G"})
    np.testing.assert_array_equal(model.predict(moved), model.predict(penguins))
    with pytest.raises(DataError, match="lacks 1 column that the model needs: 'island'"):
        model.predict(frame.drop("island"))


def test_a_single_row_with_gaps_and_news_is_predicted(model, write):
    head = "island,bill_length_mm,bill_depth_mm,flipper_length_mm,body_mass_g,sex,year\n"
    with pytest.warns(DataWarning, match="'island' has 1 cell .* 'atlantis'"):
        assert model.predict(write(head + "Atlantis,50,15,225,5700,,\n")).tolist() == ["Gentoo"]


def test_the_label_is_the_most_probable_class_and_the_estimators_own(model, penguins):
    p = model.predict_proba(penguins)
    np.testing.assert_allclose(p.sum(axis=1), 1)
    ((_, X, _, _),) = model._training_problems(penguins)
    np.testing.assert_array_equal(p.argmax(axis=1), model.estimator_.predict(X))
    np.testing.assert_array_equal(model.classes_[p.argmax(axis=1)], model.predict(penguins))


def test_verify_tells_another_table(model, penguins):
    frame = read_table(penguins)
    for other in (frame.head(300), frame.reverse(), frame.with_columns(pl.col("year") + 1)):
        with pytest.raises(DataError, match="not the table that the model was trained on"):
            verify(model, other)


def test_tuning_leaves_the_first_grid_to_find_a_fine_pattern():
    x = np.random.default_rng(0).uniform(0, 12, 700)
    table = {"x": x, "y": x.astype(int) % 2}
    tuned, plain = train(table, "y").report_, train(table, "y", tune=False).report_
    assert tuned["params"]["gamma"] > 2.5
    assert tuned["holdout"]["accuracy"] > 0.9 > 0.75 > plain["holdout"]["accuracy"]


def test_a_fixed_setting_is_not_tuned(penguins):
    frame = pl.concat([read_table(penguins)] * 2)
    report = train(frame, "species", params={"C": 3}).report_
    assert {row["params"]["C"] for row in report["tuning"]} == {3}
    assert len({row["params"]["gamma"] for row in report["tuning"]}) >= 3


def test_random_labels_score_at_chance_even_when_rows_repeat():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000, 8))).assign(y=rng.integers(2, size=1000))
    report = train(pd.concat([frame] * 3), "y", params={"C": 100, "gamma": 1.0}).report_
    assert report["holdout"]["accuracy"] < 0.6


def test_repeats_that_are_no_accident_are_learnt():
    a, b = np.tile([0, 0, 1, 1], 10), np.tile([0, 1, 0, 1], 10)
    assert train({"a": a, "b": b, "y": a ^ b}, "y").report_["holdout"]["accuracy"] == 1


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    truth = 1 / (1 + np.exp(-2 * x))
    model = train({"x": x, "y": rng.random(3000) < truth}, "y", params={"kernel": "linear"})
    assert np.abs(model.predict_proba({"x": x})[:, 1] - truth).mean() < 0.03


@pytest.mark.parametrize("labels", ["ab", "aab", "aabb", "aaaaaabbbbbc"])
def test_tiny_classes_train(labels):
    table = {"x": [10.0 * ord(c) + k / 10 for k, c in enumerate(labels)], "y": list(labels)}
    model = train(table, "y", params={"C": 100})
    assert model.predict(table).tolist() == list(labels)
    assert (model.report_["holdout"] is None) == (labels == "ab")


def test_index_base(write):
    rows = "".join(f"{k} {k}:{7 + j / 10}\n" for j in range(4) for k in range(3))
    model = train(write(rows, "zero-based"), tune=False)
    query = write("0 1:7\n", "query")
    parts = model._parts
    X = parts.predictor.preprocessor.transform(parts.schema.read_features(model._open(query)))
    assert sparse.issparse(X)
    np.testing.assert_allclose(X.toarray(), [[0, 7 / 7.3, 0]])
    assert model.predict(query).tolist() == [1]


def test_changing_a_report_leaves_the_model_alone(model):
    model.report_["holdout"].clear()
    assert model.report_["holdout"]["rows"] == 344


def test_a_column_may_be_counted_by_numpy(penguins):
    assert train(penguins, np.int64(1), tune=False, holdout=0).report_["target"] == "species"
