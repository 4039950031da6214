import numpy as np
import polars as pl
import pytest

from separatrix import train
from separatrix._display.formatting import format_range, percent
from separatrix._report.predictions import predictions_csv
from separatrix._report.terminal import training_view
from separatrix._tasks.classification.task import Classification


@pytest.mark.parametrize(
    ("share", "text"),
    [
        *((0, "0.0%"), (0.9876, "98.8%"), (1, "100.0%")),
        *((0.9997, "99.97%"), (2e-5, "0.002%"), (1e-9, "<0.001%"), (1 - 1e-9, ">99.999%")),
    ],
)
def test_only_none_and_all_print_as_such(share, text):
    assert percent(share) == text


@pytest.mark.parametrize(
    ("ends", "text"),
    [
        ((20240101.0, 20240131.0), "20240101 to 20240131"),
        ((0.1 + 0.2, 1 / 3), "0.3 to 0.333333"),
        ((0.0, 0.0), "0 to 0"),
        ((-1e308, 1e308), "-1e+308 to 1e+308"),
    ],
)
def test_the_ends_of_a_range_can_be_told_apart(ends, text):
    assert format_range(*ends) == text


def test_a_weighted_score_says_so():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.normal(size=40), "w": [1, 2] * 20, "y": [0] * 20 + [1] * 20})
    for weight in (None, "w"):
        model = train(table, "y", model="least-squares", tune=False, holdout=0.3, weight=weight)
        text = training_view(model.report_, model._task.view())
        assert ("counted by weight" in text) == bool(weight)


def test_probabilities_are_headed_by_the_labels_as_written():
    kept, classes = [pl.Series("prediction", ["old"])], np.array(["m²", "a  b"])
    task, scores = Classification(classes, np.ones(2)), np.log([[1, 1 / 3]])
    head, rows = predictions_csv(kept, task.output_columns(scores, True), False)
    assert (head + rows).decode() == "prediction_,prediction,p_m²,p_a  b\nold,m²,0.75,0.25\n"
    head, _ = predictions_csv(kept, task.output_columns(scores, False), False)
    assert head == b"prediction_,prediction\n"
