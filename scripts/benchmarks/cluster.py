"""What Ray costs: against threads, with a second worker, for each setting, and in the driver."""

import contextlib
import functools
import math
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from kernels.backends.base import Backend
from pipeline.execution.choice import open_executor
from pipeline.execution.environment import overlaid
from pipeline.execution.journal import Journal
from pipeline.execution.options import RayExecutor
from pipeline.execution.runner import ShardRunner
from pipeline.execution.shard import Arrays, Shard
from pipeline.runs.attempt import experiment_for
from pipeline.runs.folder import RunFolder
from pipeline.settings import compose
from scripts.benchmarks.harness import Cell, Measurement, once

JOB_SECONDS = float(os.environ.get("PACLAB_JOB_SECONDS", 30))
QUIET = ["device=cpu", "tracking=none", "report.enabled=false"]
JOB = ["learner=sgd", "learner.tol=0", "learner.epochs=40", "data.samples=20000", "data.dim=128", *QUIET]


@dataclass(frozen=True, kw_only=True)
class Echo(Shard):
    """One setting, and no work."""

    @property
    def cost(self) -> float:
        return 0.0

    @classmethod
    def run(cls, shards: Sequence[Self], data: Any, backend: Backend) -> list[Arrays]:
        return [{"score": np.array(shard.settings[0])} for shard in shards]


class Bench:
    """A running cluster of a head and a node with two CPUs, and a place for run folders."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))

    @functools.cached_property
    def address(self) -> str:
        from scripts.local_cluster import local_cluster

        cluster = self._stack.enter_context(local_cluster())
        cluster.add_node(cpus=2)
        return cluster.address

    def new_path(self) -> Path:
        return self.scratch / uuid.uuid4().hex

    def sweep(self, settings: int, *overrides: str) -> tuple[float, RunFolder]:
        """The whole command's seconds."""
        out = self.new_path()
        axis = f"learner.lr=logspace(1e-4,1,{settings})"
        command = [sys.executable, "-m", "pipeline", "sweep", *JOB, axis, *overrides, f"out={out}"]
        return once(lambda: subprocess.run(command, check=True, capture_output=True))[0], RunFolder(out)

    @functools.cached_property
    def settings(self) -> int:
        """As many as two threads train in JOB_SECONDS."""
        self.sweep(512)
        seconds = self.sweep(2048)[1].summary["timings"]["train"]
        return 512 * math.ceil(4 * JOB_SECONDS / seconds)

    @functools.cached_property
    def on_two_workers(self) -> tuple[float, RunFolder]:
        return self.sweep(self.settings, "executor=ray", f"executor.address={self.address}")

    def beside(self, peer: str, *overrides: str) -> Measurement:
        seconds, folder = self.on_two_workers
        peer_seconds, peer_folder = self.sweep(self.settings, *overrides)
        assert folder.table("results").equals(peer_folder.table("results"))
        ratio = peer_folder.summary["timings"]["train"] / folder.summary["timings"]["train"]
        note = f"{self.settings:,} settings; {ratio:.2f}× without starting and connecting"
        return Measurement(seconds, {peer: peer_seconds}, note=note)

    @contextlib.contextmanager
    def runner(self) -> Iterator[ShardRunner]:
        executor = open_executor(RayExecutor(address=self.address), "cpu", lambda: (0, None))
        with contextlib.closing(executor), contextlib.closing(Journal(self.new_path())) as journal:
            yield ShardRunner(executor, journal)


def scheduling(bench: Bench, count: int = 4000, tune_count: int = 200) -> Measurement:
    """The worst case, in which every setting is a shard of its own."""
    import ray

    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with bench.runner() as runner:
        runner.run("warm-up", [Echo(settings=(-n,)) for n in range(1, 500)])
        seconds, results = once(lambda: list(runner.run("echo", [Echo(settings=(n,)) for n in range(count)])))
    assert [result["score"] for result in results] == list(range(count))
    peers = {"Ray Tune with `reuse_actors`": _tune(bench, tune_count) / tune_count, "1 ms": 1e-3}
    return Measurement(seconds / count, peers)


def _tune(bench: Bench, count: int) -> float:
    from ray import tune

    from pipeline.execution.cluster.connection import connected

    tuner = tune.Tuner(
        lambda config: {"score": config["setting"]},
        param_space={"setting": tune.grid_search(list(range(count)))},
        tune_config=tune.TuneConfig(reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(bench.new_path()), verbose=0),
    )
    with (
        connected(bench.address, 2),
        overlaid(TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1"),
        contextlib.redirect_stdout(None),
    ):
        seconds, results = once(tuner.fit)
    assert sorted(result.metrics["score"] for result in results) == list(range(count))
    return seconds


def driver_cost(bench: Bench, settings: int = 64, seeds: int = 1000) -> Measurement:
    """The driver's CPU time, on all its threads, to send a real sweep's shard and journal its result."""
    sizes = ["learner.epochs=10", "data.samples=200", "data.dim=128", f"seed=range({seeds})"]
    axis = f"learner.lr=logspace(1e-4,1,{settings})"
    experiment = experiment_for(compose("sweep", ["learner=sgd", axis, *sizes, *QUIET]))
    costs = []
    with bench.runner() as runner:
        run = runner.run

        def measured(stage: str, shards: Sequence[Shard]) -> Any:
            started = time.process_time()
            results = run(stage, shards)
            costs.append((time.process_time() - started) / len(shards))
            return results

        runner.run = measured  # type: ignore[method-assign]
        experiment.run(runner, RunFolder(bench.new_path()))
    assert not runner.failures
    note = f"feeds {1 / costs[0]:,.0f} workers on shards of 1 s"
    return Measurement(costs[0], {"1,000 workers": 1e-3}, note=note)


def cells() -> Iterator[Cell]:
    with contextlib.ExitStack() as stack:
        bench = Bench(stack)
        yield Cell(
            f"A {JOB_SECONDS:g} s sweep on a running Ray cluster, whole command",
            lambda: bench.beside("threads"),
            {"threads": (1 / 1.15, 1 / 1.15)},
            cores=2,
        )
        yield Cell(
            "The same on two Ray workers, against one",
            lambda: bench.beside(
                "one worker", "executor=ray", f"executor.address={bench.address}", "executor.workers=1"
            ),
            {"one worker": (1.8, 1.95)},
            cores=2,
        )
        yield Cell("Scheduling a setting on Ray", lambda: scheduling(bench), {"1 ms": (1, 1)}, cores=2)
        yield Cell(
            "The driver's work for a shard of 64 settings",
            lambda: driver_cost(bench),
            {"1,000 workers": (1, 1)},
            cores=2,
        )
