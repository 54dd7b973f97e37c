"""The Ray that paclab starts, and requests that cannot be met."""

import contextlib
import os
import socket
import threading
from pathlib import Path

import pytest

import pipeline
from kernels.errors import InputError
from pipeline.errors import Stopped
from pipeline.execution.choice import open_executor
from pipeline.execution.options import RayExecutor
from tests.execution.processes import assert_loopback_only, descendants, is_alive
from tests.runs.commands import QUIET, SWEEP, assert_same_tables, ended, paused
from tests.tracking.stores import wait_until


def test_a_local_ray_is_started_silent_on_loopback_and_with_a_token(monkeypatch):
    """Reads the settings that `ray.init` would meet; nothing is started."""
    from pipeline.execution.cluster import connection

    met = {}

    def init(**arguments):
        met.update(os.environ, **arguments)
        met["cloud file"] = Path("~/ray_bootstrap_config.yaml").expanduser().read_text()
        met["open to other hosts"] = connection.ray_constants.ENABLE_RAY_CLUSTER

    for name in [name for name in os.environ if name.startswith("RAY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(connection.ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(connection, "ensure_token_if_auth_enabled", lambda: None)
    monkeypatch.setattr(connection.ray, "init", init)
    before = dict(os.environ)
    with connection.connected("local", cores=1):
        assert dict(os.environ) == before
    assert (met["open to other hosts"], met["cloud file"], met["include_dashboard"]) == (False, "{}\n", False)
    assert met["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == met["RAY_USAGE_STATS_ENABLED"] == "0"
    assert met["RAY_USAGE_STATS_REPORT_URL"] == "disabled:"
    assert met["RAY_AUTH_TOKEN_PATH"] == str(Path.home() / ".ray/auth_token") and "RAY_AUTH_MODE" not in met
    assert met["HOME"] != str(Path.home()) and not Path(met["HOME"]).exists()


def test_a_local_ray_ends_with_an_interrupted_run_which_threads_then_finish(tmp_path):
    from kernels.backends.cpu import cache_folder

    whole, out = pipeline.sweep([*SWEEP, *QUIET, f"out={tmp_path}/whole"]).folder, tmp_path / "run"
    ray_here = ["executor=ray", "executor.address=local", "executor.workers=1"]
    environment = {"HOME": str(tmp_path), "PACLAB_CACHE_DIR": str(cache_folder())}
    with paused(out, "sweep", *SWEEP, *ray_here, *QUIET, f"out={out}", **environment) as process:
        assert_loopback_only(process.pid)
        assert (tmp_path / ".ray/auth_token").stat().st_mode & 0o077 == 0
        children = descendants(process.pid)
        process.terminate()
        code, output = ended(process, seconds=30)
    assert code == 130 and "paclab resume" in output and "SIGTERM received" not in output
    wait_until(lambda: not any(map(is_alive, children)), seconds=30)  # orphans would stay for 60
    assert pipeline.resume(out, ["executor=local"]).summary["attempts"][1]["found"] == 2
    assert_same_tables(out, whole)


def test_a_request_that_no_node_meets_fails_unless_a_node_comes_in_time():
    from scripts.local_cluster import local_cluster

    with local_cluster() as cluster:
        with pytest.raises(
            InputError, match=r"needs 1 CPU and 0.5 GPU.* 1 node with 0 CPU and 0 GPU.*executor.wait"
        ):
            open_executor(RayExecutor(address=cluster.address, gpus=0.5, wait=0.5), "cuda", None)
        interrupted = threading.Event()
        interrupted.set()
        with pytest.raises(Stopped):
            open_executor(RayExecutor(address=cluster.address, wait=300), "cpu", None, interrupted)
        autoscaler = threading.Timer(3, cluster.add_node, [1])
        autoscaler.start()
        with contextlib.closing(
            open_executor(RayExecutor(address=cluster.address, wait=300), "cpu", None)
        ) as pool:
            assert pool.workers == 1
        autoscaler.join()


def test_addresses_without_a_cluster_are_refused_at_once():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        for address in (f"127.0.0.1:{port}", f"http://127.0.0.1:{port}", "127.0.0.1", "127.0.0.1:port"):
            with pytest.raises(InputError, match="No Ray cluster answers"):
                open_executor(RayExecutor(address=address), "cpu", None)


@pytest.mark.parametrize(("device", "gpus"), [("cpu", 1), ("cuda", 0)])
def test_a_device_that_contradicts_the_request_is_refused(device, gpus):
    with pytest.raises(InputError, match="contradicts"):
        open_executor(RayExecutor(address="local", gpus=gpus), device, None)


@pytest.mark.parametrize(("gpus", "workers"), [(1, 3), (0.5, 5), (0.4, 5), (1 / 3, 7), (0, 9)])
def test_room_is_counted_node_by_node_and_card_by_card(gpus, workers):
    from pipeline.execution.cluster.nodes import Request

    nodes = [{"Resources": each} for each in ({}, {"CPU": 8, "GPU": 2}, {"CPU": 1, "GPU": 4})]
    assert Request(1, gpus).room(nodes) == workers
