"""Compilation and its cache."""

import numba
import numpy as np
import pytest

from separatrix._runtime import jit as module


def test_compiled_code_keeps_nan_and_infinity():
    @module.jit
    def divide(a, b):
        return a / b, np.isnan(a / b)

    assert divide(1.0, 0.0) == (np.inf, False)
    assert divide(0.0, 0.0)[1]


@pytest.mark.parametrize("jit", [module.jit, module.jit_no_alloc])
def test_without_a_writable_cache_it_compiles_in_the_same_way(jit):
    # A function with no source file has nowhere to keep a cache either.
    namespace = {}
    exec("def double(x): return 2 * x", namespace)
    compiled = jit(namespace["double"])
    assert numba.extending.is_jitted(compiled)
    assert compiled(21) == 42
    assert compiled.targetoptions.get("_nrt", True) == (jit is module.jit)


@pytest.mark.parametrize(
    "line", ["from separatrix.callee import f", "from separatrix import callee"]
)
def test_the_cache_key_follows_imports(monkeypatch, tmp_path, line):
    monkeypatch.setattr(module, "_PACKAGE", tmp_path)
    monkeypatch.setattr(module, "_source_digest", module._source_digest.__wrapped__)
    (tmp_path / "caller.py").write_text("from separatrix.middle import g\n")
    (tmp_path / "middle.py").write_text(line)
    (tmp_path / "stranger.py").touch()
    callers, strangers = set(), set()
    for value in (1, 2):
        (tmp_path / "callee.py").write_text(f"def f(): return {value}\n")
        callers.add(module._source_digest("separatrix.caller"))
        strangers.add(module._source_digest("separatrix.stranger"))
    assert (len(callers), len(strangers)) == (2, 1)
