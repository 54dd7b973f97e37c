"""Real Ray: one cluster of a head without CPUs and two nodes serves the whole file."""

import contextlib
import json
import os
import signal
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import pipeline
from kernels.errors import InputError
from pipeline import cli
from pipeline.execution.choice import open_executor
from pipeline.execution.journal import Journal
from pipeline.execution.options import RayExecutor
from pipeline.execution.runner import ATTEMPTS, ShardRunner
from pipeline.execution.shard import Shard
from pipeline.runs.folder import RunFolder
from tests.execution import shards as toy
from tests.execution.processes import assert_loopback_only, descendants, is_alive
from tests.execution.shards import Square, squares, values
from tests.runs.commands import PAC, QUIET, SWEEP, assert_same_tables, ended, go_on, paused, started
from tests.tracking.stores import wait_until


@pytest.fixture(scope="module")
def cluster():
    """One node has a GPU, in Ray's books only."""
    import ray

    from scripts.local_cluster import local_cluster

    for module in (toy, sys.modules[__name__]):
        ray.cloudpickle.register_pickle_by_value(module)
    with local_cluster(dashboard=True) as cluster:
        cluster.add_node(cpus=1)
        cluster.add_node(cpus=2, gpus=1)
        yield cluster


def on(cluster):
    return ["executor=ray", f"executor.address={cluster.address}", *QUIET]


@contextlib.contextmanager
def runner_on(cluster, folder, device="cpu", **options):
    executor = open_executor(RayExecutor(address=cluster.address, **options), device, lambda: (1e6, None))
    with contextlib.closing(executor), contextlib.closing(Journal(folder / "journal.bin")) as journal:
        yield ShardRunner(executor, journal)


@dataclass(frozen=True, kw_only=True)
class Survey(Shard):
    """Reports on the process that runs it."""

    cost = 1.0

    @classmethod
    def run(cls, shards, data, backend):
        import time

        import ray
        from threadpoolctl import threadpool_info

        time.sleep(0.05)
        facts = {
            "process": os.getpid(),
            "data": id(data),
            "code": sys.modules["pipeline"].__file__,
            "threads": max(pool["num_threads"] for pool in threadpool_info()),
            "resources": ray.get_runtime_context().get_assigned_resources(),
            "device": sys.modules["pipeline.execution.cluster.actor"].assigned_device(),
        }
        return [{"facts": np.array(json.dumps(facts))} for _ in shards]


def survey(runner, processes):
    """The distinct reports, once that many workers have made one."""
    reports = set()

    def more():
        start = runner.computed
        shards = [Survey(settings=(n,), data="rows") for n in range(start, start + 12)]
        reports.update(result["facts"].item() for result in runner.run("survey", shards))
        return len({json.loads(report)["process"] for report in reports}) >= processes

    runner.share("rows", np.zeros(100_000))
    wait_until(more)
    return [json.loads(report) for report in reports]


def test_workers_get_the_code_and_the_data_once_and_survive_faults(cluster, tmp_path, monkeypatch):
    import ray

    (tmp_path / "sums").mkdir()
    puts, put = [], ray.put
    monkeypatch.setattr(ray, "put", lambda value: puts.append(value) or put(value))
    with runner_on(cluster, tmp_path) as runner:
        reports = survey(runner, processes=3)
        assert len(reports) == 3
        for report in reports:
            assert "working_dir_files" in report["code"]
            assert (report["threads"], report["device"]) == (1, "cpu")

        rows = np.ones((300, 300), order="F")
        for key in ("first seed", "second seed"):
            runner.share(key, rows.view())
            assert values(runner.run("train", squares(tmp_path / "sums", 4, data=key))) == [
                90_000,
                90_001,
                90_004,
                90_009,
            ]
        assert [put.nbytes for put in puts if isinstance(put, np.ndarray)] == [800_000, rows.nbytes]

        dying = squares(tmp_path, 30, faulty=[4], bad_tries=1, fault="die")
        raising = squares(tmp_path, 32, faulty=[31])[30:]
        assert values(runner.run("train", dying + raising)) == [n * n for n in range(31)] + [None]
        assert len(set(dying[4].tries())) == 2 and len(raising[1].tries()) == ATTEMPTS
        (failure,) = runner.failures.values()
        assert "no square for 31" in failure["traceback"]


def test_fractional_gpu_workers_keep_their_process_and_can_have_cpus_beside_them(
    cluster, tmp_path, monkeypatch
):
    """The workers' card is replaced by the CPU; what Ray assigns to them is real."""
    import ray

    from pipeline.execution.cluster import actor

    class Cardless(actor.Worker):
        def __init__(self):
            super().__init__()
            self._device = "cpu"

    monkeypatch.setattr(actor, "_ACTOR", ray.remote(Cardless))
    with runner_on(cluster, tmp_path, "cuda", gpus=0.5, mixed=True) as runner:
        reports = survey(runner, processes=3)
    found = sorted((report["device"], *report["resources"].items()) for report in reports)
    assert found == [("cpu", ("CPU", 1)), ("cuda:0", ("GPU", 0.5)), ("cuda:0", ("GPU", 0.5))]


def test_a_pac_study_on_ray_equals_one_on_threads_and_leaves_the_caller_alone(cluster, tmp_path):
    def state():
        return dict(os.environ), [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

    before = state()
    pipeline.pac([*PAC, *on(cluster), "executor.workers=1", f"out={tmp_path}/ray"])
    assert state() == before
    assert_same_tables(tmp_path / "ray", pipeline.pac([*PAC, *QUIET, f"out={tmp_path}/threads"]).folder)


def test_a_gpu_that_does_not_work_is_refused_or_passed_over(cluster, tmp_path):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has a GPU")
    with pytest.raises(InputError, match=r"No worker of 1 CPU and 1 GPU can run: .*(CuPy|driver)"):
        pipeline.sweep([*SWEEP, *on(cluster), "device=cuda", f"out={tmp_path}/run"])
    assert not list(tmp_path.iterdir())
    with runner_on(cluster, tmp_path, "auto", workers=1) as runner:
        assert [report["device"] for report in survey(runner, processes=1)] == ["cpu"]


def test_doctor_reports_each_node(cluster, capsys):
    assert cli.run(["doctor", *on(cluster), "device=cpu"]) == 0
    nodes = [line for line in capsys.readouterr().out.splitlines() if line.split()[1:2] == ["node"]]
    assert sorted(f"numpy {np.__version__}" in line for line in nodes) == [False, True, True]


def test_the_cluster_listens_on_loopback_and_needs_its_token(cluster, tmp_path):
    assert_loopback_only(os.getpid())
    with started("sweep", *SWEEP, *on(cluster), f"out={tmp_path}/run", RAY_AUTH_TOKEN="another") as process:
        code, output = ended(process)
    assert code == 2 and "needs its token" in output and "Traceback" not in output, output


def test_a_ray_job_runs_the_uploaded_code_in_a_lasting_folder(cluster, tmp_path):
    arguments = ["--address", cluster.dashboard, "--folder", tmp_path / "my runs", "sweep", *SWEEP, *QUIET]
    with started(*arguments, "executor.workers=1", "out=first", module="scripts.ray_job") as process:
        code, output = ended(process)
    assert code == 0 and "Run folder" in output, output
    assert_same_tables(
        tmp_path / "my runs" / "first", pipeline.sweep([*SWEEP, *QUIET, f"out={tmp_path}/threads"]).folder
    )


# Ray takes some seconds to notice a dead node, so the tests that kill one come last.


def test_the_shard_that_a_lost_node_was_running_is_done_elsewhere(cluster, tmp_path):
    node = cluster.add_node(cpus=1)
    shards = squares(tmp_path, 4, faulty=range(4), bad_tries=1, fault="hang")

    def kill_the_node():
        wait_until(lambda: all(shard.tries() for shard in shards))
        workers = [
            process for process in descendants(os.getpid()) if [process.pid] in map(Square.tries, shards)
        ]
        cluster.kill_node(node)
        wait_until(lambda: not all(map(is_alive, workers)))
        (tmp_path / "go").touch()

    with runner_on(cluster, tmp_path) as runner:
        threading.Thread(target=kill_the_node, daemon=True).start()
        assert values(runner.run("train", shards)) == [0, 1, 4, 9]
    assert sorted(len(shard.tries()) for shard in shards) == [1, 1, 1, 2]


def test_ray_gives_the_tables_of_threads_even_when_a_node_and_the_driver_die(cluster, tmp_path):
    arguments = [*SWEEP[:-1], "seed=range(40)"]
    whole, out = pipeline.sweep([*arguments, *QUIET, f"out={tmp_path}/whole"]).folder, tmp_path / "run"
    node = cluster.add_node(cpus=1)
    with paused(out, "sweep", *arguments, *on(cluster), f"out={out}", after=10):
        pass
    go_on(out)
    with paused(out, "resume", out, after=20) as process:
        cluster.kill_node(node)
        go_on(out)
        code, output = ended(process)
    assert code == 0, output
    assert RunFolder(out).summary["attempts"][1]["found"] == 10
    assert_same_tables(out, whole)
