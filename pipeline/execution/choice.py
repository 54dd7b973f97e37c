"""From the `executor` and `device` settings to workers that are ready."""

import contextlib
import math
import os
import threading
from pathlib import Path

from kernels.options import Options
from pipeline.execution import devices
from pipeline.execution.environment import overlaid
from pipeline.execution.executor import Executor, Workload
from pipeline.execution.options import LocalExecutor, RayExecutor
from pipeline.execution.threads import Threads


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):  # no such file, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def open_executor(
    options: Options, device: str, workload: Workload, stop: threading.Event | None = None
) -> Executor:
    """Raises InputError when the devices or the cluster cannot give what was asked. `stop` ends a wait."""
    if isinstance(options, RayExecutor):
        with overlaid():  # importing Ray sets a variable
            from pipeline.execution.cluster.pool import ActorPool
        return ActorPool(options, device, workload, stop or threading.Event())
    assert isinstance(options, LocalExecutor)
    workers = options.workers or usable_cores()
    core_seconds, width = workload() if device == "auto" else (0.0, None)
    chosen, reason = devices.choose(device, core_seconds, workers, width)
    chosen = ["cpu"] * workers if chosen[0] == "cpu" else chosen[: options.workers]
    return Threads(chosen, note="" if device == "cpu" else reason)
