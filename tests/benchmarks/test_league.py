"""The league's scores and its summary."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchmarks.report import Report
from benchmarks.suites import select
from benchmarks.suites.league import Result, Scores, _present, _scores


def test_a_class_that_training_never_saw_costs_the_clipped_loss():
    model = SimpleNamespace(
        classes_=np.array([5, 3]),
        predict=lambda X: np.array([[5], [5]]),
        predict_proba=lambda X: np.array([[0.75, 0.25], [0.9, 0.1]]),
    )
    scores = _scores(model, None, pd.Series([5, 8]), False, 1.0)
    assert scores == pytest.approx((-np.log(0.75 * 1e-6) / 2, 0.5, 1.0))


def test_the_summary_is_of_the_small_tables_alone():
    def result(loss, is_covered):
        return Result(Scores(loss, loss / 10, 6.0), "svm", 1.0, is_covered, Scores(2.0), 4.0)

    report = Report()
    _present(
        report, {"dna": result(0.5, True), "wine": result(2.88, False), "flights": result(9, True)}
    )
    summary = report.data["summary"]
    assert summary["loss"] == pytest.approx({"geometric_mean": 0.6, "wins": 1, "worst": 1.44})
    assert summary["bagged_loss"]["wins"] == 2
    assert (summary["covered"], summary["ours_error_rate"]) == pytest.approx((1, 0.169))
    assert "1.440 (wine)" in report.markdown()
    assert len(select(["league"])["league"]) == 22
