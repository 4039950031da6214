"""Compilation and its cache."""

import numba
import numpy as np

from separatrix._runtime import jit as module


def test_compiled_code_keeps_nan_and_infinity():
    @module.jit
    def divide(a, b):
        return a / b, np.isnan(a / b)

    assert divide(1.0, 0.0) == (np.inf, False)
    assert divide(0.0, 0.0)[1]


def test_without_a_writable_cache_it_still_compiles():
    # A function with no source file has nowhere to keep a cache either.
    namespace = {}
    exec("def double(x): return 2 * x", namespace)
    compiled = module.jit(namespace["double"])
    assert numba.extending.is_jitted(compiled)
    assert compiled(21) == 42


def test_a_change_to_any_compiled_file_changes_the_cache_key(monkeypatch, tmp_path):
    monkeypatch.setattr(module, "_PACKAGE", tmp_path)
    callee = tmp_path / "_solvers" / "svm" / "callee.py"
    callee.parent.mkdir(parents=True)
    digests = set()
    for value in (1, 2):
        callee.write_text(f"@jit_inner\ndef f(): return {value}\n")
        digests.add(module._source_digest.__wrapped__())
    assert len(digests) == 2
