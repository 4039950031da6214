import threading
from concurrent.futures import ThreadPoolExecutor

from separatrix._runtime.cached import cached_property


def test_two_objects_compute_at_once_and_each_only_once():
    both, calls = threading.Barrier(2, timeout=60), []

    class Fit:
        @cached_property
        def factor(self):
            calls.append(self)
            return both.wait()

    fits = [Fit(), Fit()]
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda fit: fit.factor, fits))
    assert sorted(found) == [0, 1]
    assert [fit.factor for fit in fits] == found
    assert len(calls) == 2
