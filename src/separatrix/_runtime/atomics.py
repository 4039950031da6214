"""Counters by which compiled threads share numbered tasks, with no return to Python.

A thread takes the next number, waits until all the tasks that its own depends on are done, does
it, and counts it. No task belongs to a thread, so one that starts late or never delays nobody.
"""

import ctypes
import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from separatrix._core.types import Ints

# Far enough apart to be on different cache lines.
TAKEN, DONE = 0, 16

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
# The system call that offers the core to another thread.
YIELD_ADDRESS = ctypes.cast(_yield, ctypes.c_void_p).value or 0


def new_counters() -> Ints:
    return np.zeros(2 * DONE, np.int64)


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def _count(_context: Any, counters: Any, which: Any, more: Any) -> Any:
    """Add to a counter, and return its former value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = _counter(context, builder, signature, arguments)
        return builder.atomic_rmw("add", counter, arguments[2], "acq_rel")

    return types.int64(counters, types.intp, types.int64), emit


def _claim(_context: Any, counters: Any, which: Any, number: Any) -> Any:
    """Add one to a counter if it stands at `number`, and tell whether it did."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter, old = _counter(context, builder, signature, arguments), arguments[2]
        outcome = builder.cmpxchg(counter, old, builder.add(old, old.type(1)), "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.intp, types.int64), emit


def _read(_context: Any, counters: Any, which: Any) -> Any:
    """Return a counter's value. What was written before it was counted is then visible."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counters, types.intp), emit


def _call(_context: Any, address: Any) -> Any:
    """Call a C function that takes nothing and returns an int."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.IntType(32), [])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), [])

    return types.int32(types.intp), emit


count = intrinsic(_count)
claim = intrinsic(_claim)
read = intrinsic(_read)
call = intrinsic(_call)
