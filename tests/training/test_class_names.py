"""Under `train`, an estimator's messages name classes by the table's labels."""

import numpy as np
import polars as pl
import pytest

import separatrix as sx
from separatrix._tables.blocks.partitions import ReadArguments
from separatrix._tables.blocks.stream import open_stream
from separatrix._tables.table import ReadOptions


def in_a_line(*sizes):
    places = np.repeat(np.arange(len(sizes)), sizes)
    x = 9.0 * places + np.random.default_rng(0).normal(size=len(places))
    return pl.DataFrame({"x": x, "y": np.array([3, 4, 8])[places]})


def train(table, model, **params):
    return sx.train(table, "y", model=model, params=params, tune=False, holdout=0)


def test_a_masked_class(tmp_path):
    table = in_a_line(50, 30, 50)
    table.write_csv(path := tmp_path / "t.csv")
    with open_stream(str(path), ReadArguments(ReadOptions())) as stream:
        for given in (table, stream):
            with pytest.warns(sx.DataWarning, match=r"Classes \[4\] are masked"):
                train(given, "least-squares")
    with pytest.warns(sx.DataWarning, match=r"Classes \['b'\] are masked"):  # Nothing lingers.
        sx.LeastSquaresClassifier().fit([[0], [0], [1], [2], [2]], list("aabcc"))


def test_a_class_too_small_to_calibrate():
    with pytest.warns(sx.DataWarning, match=r"Classes \[8\] have fewer than"):
        train(in_a_line(20, 20, 3), "svm", probability=True)


def test_classes_that_no_surface_separates():
    table = {"x": [0.5, 1.5, 2.5, 3.5], "y": ["no", "yes", "no", "yes"]}
    with pytest.raises(sx.NotSeparableError, match="class 'no' from class 'yes'"):
        train(table, "svm", kernel="linear", C=np.inf)


def test_a_class_too_small_to_hold_out():
    with pytest.raises(sx.DataError, match=r"Classes \[8\] have one row each"):
        train(in_a_line(20, 20, 1), "perceptron", early_stopping=True)


def test_the_error_of_a_trial():
    """Only a fold has a class of one row."""
    model = train(in_a_line(30, 30, 2), "perceptron", early_stopping=True)
    assert model.report_["tuning"][0]["error"].startswith("Classes [8] have one row each")
