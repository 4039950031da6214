"""The thread pool and the limit on BLAS."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from separatrix._runtime import cgroups, threads
from separatrix._runtime.background import run_interruptibly
from separatrix._runtime.monitor import Cancelled
from separatrix._runtime.threads import parallel_map, single_threaded_blas, thread_count

TIMEOUT = 60  # Seconds; reached only by a test that is failing.


def test_results_keep_their_order_and_calls_may_nest():
    def row(i):
        return parallel_map(lambda j: i * j, range(20), 3)

    assert parallel_map(row, range(20), 3) == [[i * j for j in range(20)] for i in range(20)]


def test_exactly_the_threads_asked_for_run_together():
    barrier = threading.Barrier(3, timeout=TIMEOUT)

    def meet(_):
        barrier.wait()
        return threading.get_ident()

    assert len(set(parallel_map(meet, range(12), 3))) == 3


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_failure_cancels_running_items_and_starts_no_more(error):
    barrier, cancelled, ended = threading.Barrier(2, timeout=TIMEOUT), threading.Event(), []

    def work(item):
        barrier.wait()
        if item == 0:
            raise error
        ended.append((item, cancelled.wait(TIMEOUT)))

    with pytest.raises(error):
        parallel_map(work, range(10), 2, cancelled.set)
    assert ended == [(1, True)]


def test_the_cause_is_raised_rather_than_a_cancellation_that_arrives_before_it():
    barrier, recorded = threading.Barrier(2, timeout=TIMEOUT), threading.Event()

    def work(item):
        barrier.wait()
        if item == 0:
            raise Cancelled
        recorded.wait(TIMEOUT)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(2), 2, recorded.set)


def test_with_no_thread_available_the_caller_does_the_work(monkeypatch):
    queued, done = [], []

    def refuse(*call):
        queued.append(call)  # The pool queues a call before it tries to start a thread.
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads._shared.pool, "submit", refuse)
    parallel_map(done.append, range(5), 3)
    ((late, *arguments),) = queued
    late(*arguments)
    assert done == list(range(5))


def test_ctrl_c_while_helpers_start_leaves_none_at_work(monkeypatch):
    started, cancelled, ended = threading.Event(), threading.Event(), []
    submit = threads._shared.pool.submit

    def interrupted(*call):
        submit(*call)
        started.wait(TIMEOUT)
        raise KeyboardInterrupt

    def work(item):
        started.set()
        ended.append((item, cancelled.wait(TIMEOUT)))

    monkeypatch.setattr(threads._shared.pool, "submit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(3), 3, cancelled.set)
    assert ended == [(0, True)]


@pytest.mark.parametrize(
    ("limit", "most"), [("1", 1), ("1,4", 1), ("0", 999), ("x", 999), ("", 999)]
)
def test_the_default_respects_omp_num_threads(monkeypatch, limit, most):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert thread_count(None) == min(most, thread_count(-1))
    assert thread_count(3) == 3


@pytest.mark.parametrize("n_jobs", [-1, -2, -999])
def test_negative_counts_are_as_in_joblib(n_jobs, monkeypatch):
    monkeypatch.setattr(threads, "_cores", joblib.cpu_count)
    assert thread_count(n_jobs) == joblib.effective_n_jobs(n_jobs)


def blas_counts():
    # A test dependency may bring a BLAS that was built without threads.
    pools = [pool for pool in threadpool_info() if pool.get("threading_layer") != "disabled"]
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


@pytest.fixture
def blas_of_two():
    if not blas_counts():
        pytest.skip("This BLAS has no thread control")
    with threadpool_limits(2, "blas"):
        yield


def overlap(read):
    """Return what `read` gives in each of two threads, as each enters and leaves the limit."""
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
        first, second, seen = single_threaded_blas(), single_threaded_blas(), []
        for thread, step in [
            (one, first.__enter__),
            (two, second.__enter__),
            (one, partial(first.__exit__, None, None, None)),
            (two, partial(second.__exit__, None, None, None)),
        ]:
            thread.submit(step).result()
            seen.append([each.submit(read).result() for each in (one, two)])
        return seen


def test_the_last_of_overlapping_threads_lifts_a_process_wide_limit(blas_of_two):
    with single_threaded_blas():  # An earlier fit in this thread must not keep control of it.
        assert blas_counts() == {1}
    assert overlap(blas_counts) == [[{1}, {1}]] * 3 + [[{2}, {2}]]
    with threadpool_limits(1, "blas"):
        assert blas_counts() == {1}


class LikeMkl(threading.local):
    internal_api, num_threads = "mkl", 4

    def set_num_threads(self, count):
        self.num_threads = count


def test_a_per_thread_limit_is_set_and_lifted_in_each_thread(monkeypatch):
    library, barrier = LikeMkl(), threading.Barrier(2, timeout=TIMEOUT)
    monkeypatch.setattr(threads, "_blas", lambda _: [library])

    def read(_=None):
        return library.num_threads

    assert overlap(read) == [[1, 4], [1, 1], [4, 1], [4, 4]]
    with single_threaded_blas():
        assert parallel_map(lambda _: read(barrier.wait()), range(2), 2) == [1, 1]
        assert run_interruptibly(10**6, read) == 1


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "50000 100000", "a/cpu.max": "800000 100000"}, 1),
        ("3:cpu,cpuacct:/a", {"quota": "400000", "period": "100000"}, 4),
        ("3:cpu,cpuacct:/a", {"quota": "-1", "period": "100000"}, 64),
    ],
)
def test_the_default_is_within_every_cgroup_quota(
    membership, files, expected, tmp_path, monkeypatch
):
    for name, text in (files | {"own": membership}).items():
        is_v1 = name in ("quota", "period")
        path = tmp_path / (f"cpu,cpuacct/a/cpu.cfs_{name}_us" if is_v1 else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(cgroups, "_GROUPS", tmp_path)
    monkeypatch.setattr(threads, "_cores", threads._cores.__wrapped__)
    assert thread_count(None) == expected
