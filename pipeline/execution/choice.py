"""From the `executor` and `device` settings to workers that are ready."""

import contextlib
import math
import os
from collections.abc import Callable
from pathlib import Path

from kernels.options import Options
from pipeline.execution import devices
from pipeline.execution.executor import Executor
from pipeline.execution.options import LocalExecutor, RayExecutor
from pipeline.execution.threads import Threads


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):  # no such file, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def open_executor(options: Options, device: str, core_seconds: Callable[[], float]) -> Executor:
    """Raises InputError when the devices or the cluster cannot give what was asked."""
    if isinstance(options, RayExecutor):
        from pipeline.execution.cluster.pool import ActorPool

        return ActorPool(options, device, core_seconds)
    assert isinstance(options, LocalExecutor)
    workers = options.workers or usable_cores()
    chosen, reason = devices.choose(device, core_seconds() if device == "auto" else 0.0, workers)
    return Threads(["cpu"] * workers if chosen[0] == "cpu" else chosen[: options.workers], reason)
