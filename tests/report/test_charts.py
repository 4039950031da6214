import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from separatrix._report.tuning import rounds_of, surface_of
from separatrix._tasks.classification.curves import (
    _draw_precision_recall,
    calibration_bins,
    class_curves,
)
from separatrix._tasks.classification.evaluation import ClassPredictions


def outcome_of(y, p, weights=None, positive=1):
    weights = np.ones(len(y)) if weights is None else weights
    both = np.column_stack([1 - p, p])
    return ClassPredictions(y, weights, np.arange(len(y)), both.argmax(axis=1), both, positive)


def test_a_thinned_curve_keeps_the_area_of_the_reported_score():
    rng = np.random.default_rng(0)
    p = rng.random(50_000)
    outcome = outcome_of((rng.random(50_000) < p).astype(int), p, rng.random(50_000), positive=0)
    [curve] = class_curves(outcome, ["no", "yes"])
    assert (curve.label, curve.area) == ("no", pytest.approx(outcome.roc_auc()))
    assert curve.roc.shape[1] < 1300
    assert np.trapezoid(*curve.roc[::-1]) == pytest.approx(curve.area, abs=1e-4)


def test_tied_probabilities_claim_no_precision_between_them():
    """Half of a rare class stands out. To find any more of it, every row must be flagged."""
    y, p = np.repeat([1, 1, 0], [5, 5, 90]), np.repeat([0.9, 0.1], [5, 95])
    outcome, axes = outcome_of(y, p), Figure().subplots()
    _draw_precision_recall(class_curves(outcome, "ny"), outcome, axes)
    recall, precision = axes.lines[0].get_path().vertices[::-1].T
    assert np.interp([0.25, 0.75], recall, precision) == pytest.approx([1, 0.1])


def test_calibration_bands_have_wilsons_intervals():
    y, p = np.array([1] * 3 + [0] * 7 + [1] * 6 + [0] * 4), np.repeat([0.1, 1.0], 10)
    for band, claimed, hits in zip(
        calibration_bins(outcome_of(y, p)), (0.1, 1), (3, 6), strict=True
    ):
        interval = stats.binomtest(hits, 10).proportion_ci(method="wilson")
        assert band == pytest.approx((claimed, hits / 10, *interval))


def trial(score, rows=100, **params):
    return {"params": {"kernel": "rbf", **params}, "basis": None, "rows": rows, "score": score}


def test_rounds_are_kept_apart_and_settings_go_by_size():
    tuning = [
        *(trial(0.7, C=16.0, gamma=1e-5), trial(0.8, C=4.0, gamma=0.5)),
        *(trial(None, C=1.0, gamma=0.5), trial(0.9, 400, C=4.0, gamma=0.5)),
    ]
    report = {**tuning[1], "metric": "accuracy", "tuning": tuning}
    first, second = rounds_of(report)
    assert (first.ticks, first.chosen) == ({"C": ["4", "16"], "gamma": ["1e-05", "0.5"]}, (0, 1))
    np.testing.assert_equal(first.scores, [[np.nan, 0.8], [0.7, np.nan]])
    assert (second.rows, second.scores.tolist()) == (400, [[0.9]])
    assert ">90.0%<" in surface_of(report).figures[400]


@pytest.mark.parametrize(("metric", "best"), [("log_loss", 0.2), ("f1", 0.3)])
def test_a_third_setting_is_shown_at_its_best(metric, best):
    tuning = [trial(0.2, a=1, b=1, c=1), trial(0.3, a=1, b=1, c=2), trial(0.4, a=2, b=2, c=1)]
    [found] = rounds_of({**tuning[0], "metric": metric, "tuning": tuning})
    assert found.scores[0, 0] == best
