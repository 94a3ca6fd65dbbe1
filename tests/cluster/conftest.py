import pytest

from benchmarks.services import Postgres, Redis
from tests.cluster.cluster import Cluster


@pytest.fixture(scope="package")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(scope="package")
def redis():
    with Redis() as running:
        yield running


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres, redis):
    with Cluster(tmp_path_factory.mktemp("cluster"), postgres, redis) as running:
        yield running


@pytest.fixture
def alice(cluster):
    """A new agent, on the first server."""
    return cluster.agent(cluster.one)


@pytest.fixture
def bob(cluster):
    """A new agent, on the second server."""
    return cluster.agent(cluster.two)
