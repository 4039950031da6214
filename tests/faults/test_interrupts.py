"""Ctrl-C ends any fit, and leaves the process as it was."""

import ast
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import linalg
from sklearn.exceptions import NotFittedError

import separatrix
from separatrix._runtime import background
from tests.faults.estimators import answers, every_estimator, new, quietly, rows, usual_answers

pytestmark = [quietly, pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")]

PATIENCE = 30
ENDLESS = {
    "max_iter": 10**9,
    "max_fun": 10**9,
    "n_iter": 10**9,
    "n_iter_no_change": 10**9,
    "tol": 1e-300,
    "max_time": 2 * PATIENCE,
    "n_jobs": 2,
}


@contextmanager
def ended_by_ctrl_c():
    """Python drops an interrupt that lands in a finaliser. Then, like a user, press again."""
    hook, start = sys.unraisablehook, time.monotonic()

    def on_dropped(dropped):
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, press).start()
        else:
            hook(dropped)

    sys.unraisablehook = on_dropped
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        sys.unraisablehook = hook
    assert time.monotonic() - start < PATIENCE


def press():
    os.kill(os.getpid(), signal.SIGINT)


@every_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_ctrl_c(name):
    expected, (X, y) = usual_answers(name), rows(3000, 3, 40)
    model, timer = new(name, **ENDLESS), threading.Timer(0.05, press)
    with ended_by_ctrl_c():
        timer.start()
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:  # A closed form cannot be made endless.
            model.fit(X, y)
    # The signal may have come between two fits. There is a whole model, or none.
    if hasattr(model, "certificate_"):
        assert np.isfinite(answers(model, X)).all()
    else:
        with pytest.raises(NotFittedError):
            answers(model, X)
    assert_array_equal(usual_answers(name), expected)


@pytest.mark.parametrize("name", ["least-squares", "generative", "minimum-norm", "dropout"])
def test_a_large_factorisation_is_left_behind(name, monkeypatch):
    callers = []

    def factor(*_, **__):
        callers.append(threading.current_thread())
        press()
        release.wait(2 * PATIENCE)
        raise linalg.LinAlgError

    release = threading.Event()
    monkeypatch.setattr(background, "_LARGE", 4)
    monkeypatch.setattr(np.linalg, "eigh", factor)
    monkeypatch.setattr(linalg.lapack, "dpstrf", factor)
    with ended_by_ctrl_c():
        new(name).fit(*rows())
    release.set()
    assert [caller.daemon for caller in callers] == [True]


def test_compiled_code_takes_and_returns_only_what_is_safe_under_a_signal():
    """Numba calls Python to take a generator, or to return a named tuple or a tuple of arrays.

    If a signal is pending then, it crashes or raises SystemError.
    """
    scalars, checked = {"int", "float", "bool"}, 0
    for path in Path(separatrix.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if {"jit", "jit_no_alloc"} & set(map(ast.unparse, getattr(node, "decorator_list", []))):
                result = ast.unparse(node.returns)
                if result.startswith("tuple["):
                    assert set(result[6:-1].split(", ")) <= scalars, node.name
                else:
                    assert result in {*scalars, "None", "Array", "Floats", "Ints"}, node.name
                assert "Generator" not in ast.unparse(node.args), node.name
                checked += 1
    assert checked > 20
