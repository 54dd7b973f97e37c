"""A Ray cluster of several nodes on this machine, for the tests and the benchmark.

It listens on loopback only, contacts nothing outside, and has a token of its own.
"""

import contextlib
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from ray._private import ray_constants
from ray._private.authentication_test_utils import reset_auth_token_state
from ray.cluster_utils import Cluster

from kernels.backends.cpu import cache_folder
from pipeline.execution.cluster.connection import private_environment, private_home
from pipeline.execution.environment import overlaid


class LocalCluster:
    """A head without CPUs, and the nodes that are added to it."""

    def __init__(self, home: Path) -> None:
        self._environment = private_environment(home) | {"PACLAB_CACHE_DIR": str(cache_folder())}
        self._cluster: Any = Cluster(shutdown_at_exit=False)

    @property
    def address(self) -> str:
        return self._cluster.address

    @property
    def dashboard(self) -> str:
        return f"http://{self._cluster.head_node.webui_url}"

    def add_node(self, cpus: int, gpus: int = 0, **arguments: Any) -> Any:
        """Its GPUs exist only in Ray's books."""
        with self._private():
            # The job agent's default port is fixed, and another Ray on this machine may hold it.
            return self._cluster.add_node(
                num_cpus=cpus, num_gpus=gpus, dashboard_agent_listen_port=0, **arguments
            )

    def kill_node(self, node: Any) -> None:
        self._cluster.remove_node(node, allow_graceful=False)

    def close(self) -> None:
        with self._private():
            self._cluster.shutdown()

    @contextlib.contextmanager
    def _private(self) -> Iterator[None]:
        with (
            overlaid(**self._environment),
            mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            yield


@contextlib.contextmanager
def local_cluster(dashboard: bool = False) -> Iterator[LocalCluster]:
    """Meanwhile this process and its children have the cluster's token."""
    with (
        private_home() as home,
        overlaid(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32)),
        contextlib.closing(LocalCluster(Path(home))) as cluster,
    ):
        reset_auth_token_state()
        cluster.add_node(cpus=0, include_dashboard=dashboard, dashboard_port=0)
        yield cluster
