"""Atomic counters, with which compiled threads share numbered tasks without returning to Python.

A thread takes the next task by incrementing `TAKEN`. It waits until `DONE` shows that the task's
dependencies have finished, runs it, and increments `DONE`. No task is assigned in advance, so a
thread that starts late, or never, delays no other.
"""

import ctypes
import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from separatrix._core.types import Ints
from separatrix._runtime.jit import jit_inner

# Indices of the counters, far enough apart to be on different cache lines.
TAKEN, DONE = 0, 16
# Spin-wait iterations before a thread yields its core: some tens of microseconds.
_SPINS = 50_000

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
# The system call that yields the core to another thread.
YIELD_ADDRESS = ctypes.cast(_yield, ctypes.c_void_p).value or 0


def new_counters() -> Ints:
    return np.zeros(2 * DONE, np.int64)


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def _fetch_add(_context: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add to a counter, and return its former value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = _counter(context, builder, signature, arguments)
        return builder.atomic_rmw("add", counter, arguments[2], "acq_rel")

    return types.int64(counters, types.intp, types.int64), emit


def _compare_and_increment(_context: Any, counters: Any, index: Any, expected: Any) -> Any:
    """Add one to a counter if it equals `expected`, and tell whether it did: a compare-and-swap."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter, old = _counter(context, builder, signature, arguments), arguments[2]
        outcome = builder.cmpxchg(counter, old, builder.add(old, old.type(1)), "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.intp, types.int64), emit


def _atomic_load(_context: Any, counters: Any, index: Any) -> Any:
    """Return a counter's value, with acquire ordering: writes before the increment are visible."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counters, types.intp), emit


def _call_address(_context: Any, address: Any) -> Any:
    """Call a C function that takes nothing and returns an int."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.IntType(32), [])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), [])

    return types.int32(types.intp), emit


fetch_add = intrinsic(_fetch_add)
compare_and_increment = intrinsic(_compare_and_increment)
atomic_load = intrinsic(_atomic_load)
call_address = intrinsic(_call_address)


@jit_inner
def wait_until_done(counters: Ints, tasks: int, yield_address: int) -> None:
    spins = 0
    while atomic_load(counters, DONE) < tasks:
        spins += 1
        if spins > _SPINS:
            call_address(yield_address)
