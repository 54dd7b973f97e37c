import pytest


@pytest.fixture(scope="package")
def cluster():
    """A head without CPUs, a node with one CPU, and a node with two CPUs and a GPU that is not there."""
    from scripts.local_cluster import local_cluster

    with local_cluster() as cluster:
        cluster.add_node(cpus=1)
        cluster.add_node(cpus=2, gpus=1)
        yield cluster
