import _thread
import threading

import numba
import pytest
from numba.core import event

from separatrix._runtime.compiling import on_compiling
from separatrix._runtime.jit import jit_inner


def test_only_the_first_compilation_is_reported():
    told = []
    double, halve = numba.njit(lambda x: 2 * x), numba.njit(lambda x: x / 2)
    with on_compiling(lambda: told.append("first")):
        assert halve(double(1)) == 1
    with on_compiling(lambda: told.append("again")):
        assert double(2) == 4
    assert told == ["first"]


class Pressing(event.Listener):
    """Presses Ctrl-C as a compilation starts, and blocks it until the signal has arrived."""

    def __init__(self):
        self.felt, self.ended, self.starts = threading.Event(), threading.Event(), 0

    def on_start(self, _):
        self.starts += 1
        if self.starts == 1:
            _thread.interrupt_main()
            self.felt.wait(10)

    def on_end(self, _):
        self.ended.set()


def test_ctrl_c_ends_the_wait_but_not_the_compilation():
    double, listener = jit_inner(lambda x: 2 * x), Pressing()
    with event.install_listener("numba:compile", listener):
        with pytest.raises(KeyboardInterrupt):
            double.compile("(int64,)")
        assert not listener.ended.is_set()
        listener.felt.set()
        assert listener.ended.wait(60)
        double.compile("(int64,)")
    assert listener.starts == len(double.signatures) == 1


def test_with_no_thread_available_it_compiles_in_place(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    double = jit_inner(lambda x: 2 * x)
    double.compile("(int64,)")
    assert len(double.signatures) == 1
