"""Ctrl-C and the time limit must interrupt a linear programme."""

import signal
import threading

import numpy as np
import pytest

from separatrix._numerics import linear_programme
from separatrix._numerics.linear_programme import solutions
from separatrix._numerics.separability import hyperplane_or_witness
from separatrix._runtime.monitor import Monitor, OutOfTime


def test_both_methods_answer_and_failures_yield_nothing():
    found = solutions(np.array([1.0, 2.0]), Monitor(), A_eq=[[1, 1]], b_eq=[3])
    assert [result.x.tolist() for result in found] == [[3, 0], [3, 0]]
    assert list(solutions(np.ones(1), Monitor(), A_eq=[[1]], b_eq=[-1])) == []
    with pytest.raises(ValueError, match="A_eq"):
        next(solutions(np.ones(1), Monitor(), A_eq=[[1, 1]], b_eq=[1]))


def test_interior_point_steps_are_limited(monkeypatch):
    """On columns that span tens of decades, HiGHS can otherwise take them for ever."""
    problem = {"A_eq": [[1, 1, 2], [1, 3, 1]], "b_eq": [3, 4], "presolve": False}
    assert len(list(solutions(np.ones(3), Monitor(), **problem))) == 2
    monkeypatch.setitem(linear_programme._MAX_STEPS, "highs-ipm", 1)
    assert len(list(solutions(np.ones(3), Monitor(), **problem))) == 1


@pytest.mark.parametrize("error", [KeyboardInterrupt, OutOfTime])
def test_a_solve_that_does_not_return_is_left_behind(monkeypatch, error):
    release, finished = threading.Event(), threading.Event()

    def endless(**_):
        if error is KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)
        release.wait(60)
        finished.set()

    monkeypatch.setattr(linear_programme.optimize, "linprog", endless)
    monitor = Monitor(0.2 if error is OutOfTime else None)
    with pytest.raises(error):
        hyperplane_or_witness(np.eye(2), np.array([1.0, -1.0]), monitor)
    assert not finished.is_set()
    release.set()
