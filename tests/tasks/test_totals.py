"""Scores that are merged over blocks, against those of all the rows at once."""

from functools import reduce

import numpy as np
import pytest

from separatrix._tasks import evaluation
from separatrix._tasks.classification.evaluation import ClassPredictions
from separatrix._tasks.classification.totals import ClassTotals


def test_groups_that_are_larger_than_the_sample_widen_the_interval(monkeypatch):
    monkeypatch.setattr(evaluation, "SAMPLE_ROWS", 200)
    rng = np.random.default_rng(0)
    codes, groups = rng.integers(0, 2, 6000), rng.integers(0, 12, 6000)
    predicted = np.where(rng.random(6000) < 0.5 + groups / 25, codes, 1 - codes)
    arrays = codes, rng.uniform(1, 3, 6000), groups, predicted, 0.1 + 0.8 * np.eye(2)[predicted]
    parts = [
        ClassPredictions(*(x[k] for x in arrays), rows=k) for k in np.split(np.arange(6000), 4)
    ]
    merged = reduce(ClassTotals.merged, map(ClassTotals.of, parts)).exact_if_complete()
    low, high = merged.accuracy_interval()
    assert [low, high] == pytest.approx(ClassPredictions(*arrays).accuracy_interval())
    assert high - low > 0.1  # Independent rows would give 0.02.
    assert merged.interval("f1") is None
