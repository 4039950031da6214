"""The search for a tolerance, and the objective by which linear models are judged."""

import numpy as np
import pytest

from benchmarks import Unavailable
from benchmarks.linear_entrants import Entrant, fitter
from benchmarks.linear_race import Course, Run, _optimum, is_hopeless, loosest
from benchmarks.quality.linear import Weights, objective
from tests.helpers import blobs


@pytest.mark.parametrize("start", [0.5, 3, 4.5, 7])
def test_the_search_finds_the_loosest_tolerance_that_will_do(start):
    def attempt(digits):
        return Run(1.0, 10 ** (-2 * digits), 0.0) if digits < 6 else None

    assert loosest(attempt, start, 2e-7) == 3.5
    assert loosest(attempt, start, 1e-20) is None


def test_a_solver_is_given_up_only_if_it_is_slow_or_has_stalled():
    stalled = [Run(9.0, 0.02, 0.0), Run(9.0, 0.019, 0.0)]
    assert is_hopeless([None, stalled[0], None], 1e-3, False)
    assert not is_hopeless([None, stalled[0]], 1e-3, True)
    assert is_hopeless(stalled, 1e-3, True)
    assert not is_hopeless(stalled, 1e-3, False)
    assert not is_hopeless([stalled[0], Run(9.0, 0.002, 0.0)], 1e-3, True)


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
    course, entrant = Course(X + 1, y, loss), Entrant(library, solver, 7)
    course.optima[entrant.free_intercept] = _optimum(course, entrant.free_intercept)
    try:
        with fitter(entrant, loss) as fit:
            weights = fit(entrant.prepare(course.X), y, 1e-7)
    except Unavailable as reason:
        pytest.skip(str(reason))
    assert abs(course.excess(weights, entrant.free_intercept)) < course.target / 10
