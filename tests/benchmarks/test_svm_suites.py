"""When a peer is stopped, what is counted, and which problems are set."""

import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC

from benchmarks.datasets import generate, load
from benchmarks.quality.kernel_svm import Parameters
from benchmarks.rounds import BestTimes
from benchmarks.suites import peak, startup, svm_kernels
from benchmarks.svm_solvers import Workload, limits


@pytest.mark.parametrize(
    ("workload", "own", "others", "expected"),
    [
        (Workload(""), False, False, math.inf),
        (Workload(""), True, False, 33.1),
        (Workload(""), True, True, 22.1),
        (Workload("", predicts=False), False, False, 22.1),
        (Workload("", cap=7), False, False, 7),
        (Workload("", cap=1), False, False, 6),  # A cap never hides a peer that beats us.
    ],
)
def test_a_fit_is_stopped_only_once_it_is_too_slow(
    workload: Workload, own: bool, others: bool, expected: float
) -> None:
    best = BestTimes({"fit": 3}, {"fit": 30, "predict": 0.1}, {"fit": 10, "predict": 1})
    assert limits(workload, best, own=own, others=others) == pytest.approx((expected, 2.3))
    alone = BestTimes({"fit": 3}, {}, {})
    assert limits(Workload(""), alone, own=own, others=others) == (math.inf, math.inf)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_fit_s_operations_are_those_of_its_pairs_fitted_apart(classes: int) -> None:
    X, y = generate(120, 5, classes)
    model, expected = SVC(gamma=0.2, tol=1e-8), 0
    for pair in combinations(range(classes), 2):
        rows = np.isin(y, pair)
        expected += 2 * X[rows].size * len(model.fit(X[rows], y[rows]).support_)
    assert peak.svm_fit_operations(Parameters.of(model.fit(X, y)), y, 5) == expected


def test_a_network_s_operations_by_hand() -> None:
    forward, weights, inputs = 4 * 3 + 3 * 2, 4 * 3 + 3 * 2, 3 * 2
    assert peak.network_operations((4, 3, 2), 10) == 2 * 10 * (forward + weights + inputs)


def test_each_kernel_meets_every_problem_and_every_C() -> None:
    chosen = svm_kernels.WORKLOADS.values()
    assert len({(w.kernel, w.data) for w in chosen}) == len({(w.kernel, w.C) for w in chosen}) == 20


def test_words_become_indicators_and_only_numbers_are_standardised(
    monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    (tmp_path / "bank.csv").write_text('n;job;y\n1;"a";no\n2;"b";yes\n3;"a";no\n4;"b";yes\n')
    monkeypatch.setenv("SEPARATRIX_DATA", str(tmp_path))
    data, step = load("bank"), math.sqrt(1.5)
    np.testing.assert_allclose(data.X, [[-step, 1, 0], [0, 0, 1], [step, 1, 0]])
    np.testing.assert_allclose(data.X_test, [[2 * step, 0, 1]])
    assert (data.y.tolist(), data.y_test.tolist()) == ([0, 1, 0], [1])


def test_a_call_that_ends_before_ctrl_c_is_no_measurement() -> None:
    with pytest.raises(RuntimeError, match="without being interrupted"):
        startup.delay_of_ctrl_c(lambda: None, 1000)
