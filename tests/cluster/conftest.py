import pytest

from separatrix._cluster.connection import connected, current_client, local_cluster
from tests.cli.conftest import run  # noqa: F401  (a fixture)


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes, on loopback."""
    with local_cluster(2) as started:
        yield started


@pytest.fixture
def client(cluster):
    with connected(cluster.scheduler_address):
        yield current_client()
