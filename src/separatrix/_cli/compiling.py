"""The first run on a machine compiles the solvers. Say so, and use a second core for it.

Numba compiles one function at a time in a process. `auto` comes to its network last, so another
process can meanwhile compile that into the cache on disk.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from separatrix._cli.shared import say
from separatrix._models.neural.search import table_settings
from separatrix._runtime.compiling import on_compiling
from separatrix._runtime.threads import thread_count

_COMPILING = "Compiling the solvers for this machine. It can take a minute, and happens only once."


@contextmanager
def announcing_compilation(needs_network: bool) -> Iterator[None]:
    with ExitStack() as stack:

        def begin() -> None:
            say("Note", _COMPILING)
            if needs_network and thread_count(None) > 1:
                with suppress(OSError):  # The helper only saves time.
                    command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
                    helper = subprocess.Popen(
                        command, stdin=nowhere, stdout=nowhere, stderr=nowhere
                    )
                    stack.callback(helper.wait)
                    stack.callback(helper.kill)

        with on_compiling(begin):
            yield


def _fit_a_network() -> None:
    from separatrix._models.neural.estimators import MLPClassifier

    X = np.random.default_rng(0).random((100, 4))
    MLPClassifier(**{**table_settings(X, {}), "max_iter": 1}).fit(X, X[:, 0] < 0.5)


if __name__ == "__main__":
    import gc

    gc.disable()  # Compiling makes many objects, and this process is short.
    _fit_a_network()
