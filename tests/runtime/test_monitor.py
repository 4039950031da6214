"""Limits, cancellation and progress."""

import io
import sys

import pytest

from separatrix import SVC
from separatrix._runtime.monitor import Cancelled, Monitor
from tests.helpers import blobs


def test_the_time_limit(monkeypatch):
    now = [100.0]
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    limited, unlimited = Monitor(5), Monitor()
    now[0] = 104
    assert (limited.seconds, limited.seconds_left, limited.out_of_time()) == (4, 1, False)
    now[0] = 105
    assert limited.out_of_time()
    assert not unlimited.out_of_time()


def test_the_next_check_after_cancel_raises():
    monitor = Monitor()
    monitor.cancel()
    with pytest.raises(Cancelled):
        monitor.out_of_time()


def test_progress_is_logarithmic_and_monotonic():
    shown = []
    gauge = Monitor(show=shown.append).gauge(0.5, 1e-4)
    for error in (float("inf"), 2, 1e-1, 0.5, float("nan"), 1e-2):
        gauge.report(error)
    gauge.finish()
    assert shown == pytest.approx([0.125, 0.25, 0.5])


@pytest.mark.parametrize("terminal", [True, False])
@pytest.mark.parametrize("verbose", [True, False])
def test_a_bar_shows_only_when_asked_for_and_on_a_terminal(monkeypatch, capsys, verbose, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    SVC(verbose=verbose, probability=True).fit(*blobs())
    assert ("100%" in stream.getvalue()) == (verbose and terminal)
    assert capsys.readouterr().out == ""
