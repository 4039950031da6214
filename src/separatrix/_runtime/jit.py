"""The one way in which this package compiles a function."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent


def jit(function: F) -> F:
    """Compile `function` on first use, without the GIL, and keep the result on disk."""
    return _compile(function, cache=True)


def jit_inner(function: F) -> F:
    """Compile a function that only compiled code calls.

    It gets no Python entry point, which saves a good part of the compilation time.
    """
    return _compile(function, no_cpython_wrapper=True)


def _compile(function: F, **options: bool) -> F:
    # Numba's cache watches only a function's own file, yet holds its callees too. The cache
    # files are named after the function, so a digest in the name keys them on all the source.
    function.__qualname__ += "_" + _source_digest()
    # "contract" allows fused multiply-adds and, unlike full fastmath, keeps NaN and infinity.
    common = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract"},
        "no_cfunc_wrapper": True,
    }
    try:
        return cast("F", numba.njit(**common, **options)(function))
    except RuntimeError:  # No folder for the cache is writable.
        return cast("F", numba.njit(**common)(function))


@cache
def _source_digest() -> str:
    digest = hashlib.sha256()
    for layer in ("_runtime", "_math", "_solvers"):
        for path in sorted((_PACKAGE / layer).rglob("*.py")):
            source = path.read_bytes()
            if b"numba" in source or b"@jit" in source:
                digest.update(source)
    return digest.hexdigest()[:12]
