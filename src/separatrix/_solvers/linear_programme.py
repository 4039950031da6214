"""Linear programmes, by SciPy's HiGHS, without deafness to Ctrl-C and the time limit.

HiGHS does not return to Python until it has finished, and SciPy offers no way to cancel it. So it
runs in a thread of its own while the caller watches the monitor. After Ctrl-C that thread is left
to finish unheeded; it does not keep the process alive.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import Any

from scipy import optimize

from separatrix._runtime.monitor import Monitor
from separatrix._types import Floats

_TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
_POLL_SECONDS = 0.1


def solutions(
    cost: Floats, monitor: Monitor, presolve: bool = True, **constraints: Any
) -> Iterator[optimize.OptimizeResult]:
    """Yield the minimum by the dual simplex method and then, if asked again, by interior point.

    `constraints` are those of `linprog`. The caller rechecks each answer and stops at a sound
    one. A method that fails, or runs out of time, yields nothing.
    """
    for method in ("highs-ds", "highs-ipm"):
        if monitor.out_of_time():
            return
        limit = max(monitor.seconds_left, 0.0)
        options = {**_TOLERANCES, "presolve": presolve, "time_limit": limit}
        outcome = _started(c=cost, method=method, options=options, **constraints)
        while not wait([outcome], _POLL_SECONDS).done:
            if monitor.out_of_time():
                return
        if outcome.result().status == 0:
            yield outcome.result()


def _started(**problem: Any) -> Future[Any]:
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(optimize.linprog(**problem))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="separatrix-highs", daemon=True).start()
    return outcome
