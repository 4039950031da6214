"""The search for a tolerance, and the objective by which linear models are judged."""

import ctypes
import os

import numpy as np
import pytest

from benchmarks import Unavailable, linear_tolerance
from benchmarks.linear_comparison import _compare, _optimum, _present
from benchmarks.linear_solvers import Variant, fitter
from benchmarks.linear_tolerance import Problem, Run, loosest, should_give_up
from benchmarks.quality.linear import Weights, objective
from benchmarks.report import Report
from tests.helpers import blobs


@pytest.mark.parametrize("start", [0.5, 3, 4.5, 7])
def test_the_search_finds_the_loosest_tolerance_that_will_do(start):
    def attempt(digits):
        return Run(1.0, 10 ** (-2 * digits), 0.0) if digits < 6 else None

    assert loosest(attempt, start, 2e-7) == 3.5
    assert loosest(attempt, start, 1e-20) is None


def test_a_solver_is_given_up_only_if_it_is_slow_or_has_stalled():
    stalled = [Run(9.0, 0.02, 0.0), Run(9.0, 0.019, 0.0)]
    assert should_give_up([None, stalled[0], None], 1e-3, False)
    assert not should_give_up([None, stalled[0]], 1e-3, True)
    assert should_give_up(stalled, 1e-3, True)
    assert not should_give_up(stalled, 1e-3, False)
    assert not should_give_up([stalled[0], Run(9.0, 0.002, 0.0)], 1e-3, True)


def test_the_fastest_variant_that_comes_close_enough_sets_the_ratio(monkeypatch):
    def run_once(problem, variant, digits, time_limit):
        if variant.library == "glum" and variant.dtype == "float32":
            raise Unavailable("it failed")
        seconds = {"Separatrix": 0.1, "glum": 0.5, "scikit-learn": 0.4}[variant.library]
        if variant.threads == 2:  # Faster, but it diverges.
            return Run(seconds / 2, np.nan, 0.0)
        return Run(seconds, 10.0 ** (-2 * digits) / 2, 0.0)

    for module in ("linear_tolerance", "linear_comparison"):
        monkeypatch.setattr(f"benchmarks.{module}.run_once", run_once)
    monkeypatch.setattr(linear_tolerance, "thread_counts", lambda: [1, 2])
    monkeypatch.setattr("benchmarks.linear_comparison._optimum", lambda problem, free: 1.0)
    peers = [Variant("glum", "irls-ls", 5), Variant("scikit-learn", "lbfgs", 1)]
    report = Report()
    _present(report, {"w": _compare(Problem(np.eye(2), np.arange(2), "log"), peers, 3)})
    assert report.data["ratios"]["fit"]["workloads"] == {"w": pytest.approx(4)}
    assert report.data["workloads"]["w"]["scikit-learn"]["fit"]["variant"].endswith("tol=1e-03")
    assert report.skipped == {"glum (irls-ls, float32) on w": "it failed"}


def test_the_objective_by_hand():
    X, y, weights = (
        np.array([[0.0], [1.0]]),
        np.array([0, 1]),
        Weights(np.array([[3.0]]), np.array([1.0])),
    )
    assert objective(weights, X, y, "hinge") == 2 + 4.5
    assert objective(weights, X, y, "squared_hinge", free_intercept=False) == 4 + 5
    assert objective(weights, X, y, "log") == pytest.approx(np.log1p(np.exp([1, -4])).sum() + 4.5)


@pytest.mark.parametrize(
    ("library", "solver", "loss", "classes"),
    [
        ("scikit-learn", "newton-cg", "log", 3),
        ("scikit-learn", "liblinear primal", "squared_hinge", 2),
        ("LIBLINEAR", "primal", "log", 2),
        ("LIBLINEAR", "dual", "hinge", 2),
        ("glum", "irls-ls", "log", 2),
    ],
)
def test_each_peer_solves_the_problem_that_it_is_judged_on(library, solver, loss, classes):
    X, y = blobs(100, classes)
    problem, variant = Problem(X + 1, y, loss), Variant(library, solver, 7)
    problem.optima[variant.free_intercept] = _optimum(problem, variant.free_intercept)
    if os.name == "posix":  # LIBLINEAR takes no seed: it shuffles with C's generator.
        ctypes.CDLL(None).srand(1)
    try:
        with fitter(variant, loss) as fit:
            weights = fit(variant.prepare(problem.X), y, 1e-7)
    except Unavailable as reason:
        pytest.skip(str(reason))
    assert abs(problem.excess(weights, variant.free_intercept)) < problem.max_excess / 10
