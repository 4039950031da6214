"""Starting a cluster, and losing one."""

import os

import dask
import pytest

from separatrix import SeparatrixError
from separatrix._runtime.cluster import connection
from separatrix._runtime.cluster.blocks import Blocks


def test_a_local_cluster_leaves_our_threads_alone_and_uses_dasks_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    before = dict(os.environ)
    with dask.config.set({"temporary-directory": str(tmp_path)}), connection.local_cluster(1):
        assert dict(os.environ) == before
        assert list(tmp_path.iterdir())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("gigabytes", "workers"), [(0.5, 1), (7.6, 7), (256, 64)])
def test_each_local_worker_has_memory_to_work_in(monkeypatch, gigabytes, workers):
    monkeypatch.setattr(connection, "thread_count", lambda _: 64)
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", int(gigabytes * 2**30))
    assert connection._worker_count() == workers


def test_workers_that_never_start_are_not_awaited_for_ever(monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.01)
    monkeypatch.setattr("distributed.LocalCluster.scale", lambda *_: None)
    with pytest.raises(SeparatrixError, match="did not start"), connection.connected("local"):
        pass


@pytest.mark.parametrize("work", [connection.worker_memory, lambda: Blocks([1], True).total(abs)])
def test_a_scheduler_that_is_lost_between_passes(cluster, work):
    def lose_it_and_work():
        with connection.connected(cluster.scheduler_address):
            connection.current_client().close()  # As the client does once it gives up.
            work()

    with pytest.raises(SeparatrixError, match="Lost the cluster"):
        lose_it_and_work()
    assert dask.delayed(abs)(-1).compute() == 1  # Dask no longer looks for that client.


def test_other_faults_are_not_blamed_on_the_cluster(cluster):
    with pytest.raises(ZeroDivisionError), connection.connected(cluster.scheduler_address):
        Blocks([0], True).total(lambda part: 1 / part)
