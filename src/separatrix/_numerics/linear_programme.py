"""Linear programmes, by SciPy's HiGHS, in a way that Ctrl-C and the time limit can interrupt.

SciPy offers no way to cancel HiGHS, so it runs in the background while the caller watches the
monitor.
"""

from collections.abc import Iterator
from concurrent.futures import wait
from functools import partial
from typing import Any

from scipy import optimize

from separatrix._core.types import Floats
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.waiting import POLL_SECONDS, run_in_thread

# The most scalings of one programme that a caller tries.
MAX_RESCALINGS = 4
_TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
# The interior-point method either ends in tens of steps or cycles for ever.
_MAX_STEPS = {"highs-ds": None, "highs-ipm": 1000}


def solutions(
    cost: Floats, monitor: Monitor, presolve: bool = True, **constraints: Any
) -> Iterator[optimize.OptimizeResult]:
    """Yield the minimum by the dual simplex method and then, if asked again, by interior point.

    `constraints` are those of `linprog`. The caller rechecks each answer and stops at a valid
    one. A method that fails, or runs out of time, yields nothing.
    """
    for method, steps in _MAX_STEPS.items():
        if monitor.out_of_time():
            return
        limit = max(monitor.seconds_left, 0.0)
        options = {**_TOLERANCES, "presolve": presolve, "time_limit": limit, "maxiter": steps}
        solve = partial(optimize.linprog, c=cost, method=method, options=options, **constraints)
        outcome = run_in_thread(solve)
        while not wait([outcome], POLL_SECONDS).done:
            if monitor.out_of_time():
                return
        if outcome.result().status == 0:
            yield outcome.result()
