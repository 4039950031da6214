"""The checks of X and y that all estimators share."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from separatrix import SVC, DataError, GenerativeClassifier, MLPClassifier, Perceptron

X, WORDS = np.array([[0.0], [1], [4], [5]]), ["a", "a", "bb", "bb"]


@pytest.mark.parametrize("frame", [np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("kind", ["datetime64[us]", "timedelta64[us]"])
def test_a_missing_time_is_not_taken_for_a_number(frame, kind):
    with pytest.raises(DataError, match="NaN at row 1"):
        SVC().fit(frame(np.array([[1], ["NaT"], [3]], object).astype(kind)), [0, 1, 0])


def test_labels_may_be_numpy_strings_of_any_length():
    assert SVC().fit(X, np.array(WORDS, np.dtypes.StringDType())).predict(X).tolist() == WORDS


@pytest.mark.parametrize("kind", [GenerativeClassifier, MLPClassifier, Perceptron])
def test_partial_fit_holds_to_its_first_classes(kind):
    faults = [
        (None, "must be passed"),
        (3, "a list"),
        (["a"], "more than one"),
        ([0, np.nan], "NaN"),
    ]
    for classes, words in faults:
        with pytest.raises(DataError, match=words):
            kind().partial_fit(X, WORDS, classes=classes)
    model = kind().partial_fit(X, WORDS, classes=["c", "bb", "a"])
    with pytest.raises(DataError, match="must be the model's"):
        model.partial_fit(X, WORDS, classes=["a", "bb"])
    assert model.partial_fit(X, WORDS).classes_.tolist() == ["a", "bb", "c"]
