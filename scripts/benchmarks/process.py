"""Runs the `paclab` command as a user does, and measures the whole process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

BARE = "tracking=none report.enabled=false"


@dataclass
class Finished:
    seconds: float
    peak_bytes: int
    results: pd.DataFrame


def paclab(line: str, cores: int = 0, cache: str = "") -> Finished:
    """One run in a new folder, so with a new MLflow store. `cores` narrows the cores that it may use."""
    allowed: Sequence[int] = sorted(os.sched_getaffinity(0))[: cores or None]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "pipeline", *line.split()],
            cwd=folder,
            env=os.environ | ({"PACLAB_CACHE_DIR": cache} if cache else {}),
            stdout=output,
            stderr=output,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"paclab {line} failed:\n{output.read()}")
        tables = [pd.read_parquet(path) for path in Path(folder).glob("outputs/*/results.parquet")]
    return Finished(seconds, usage.ru_maxrss * 1024, tables[0] if tables else pd.DataFrame())


def fastest(line: str, cores: int = 0, runs: int = 2) -> Finished:
    """The best of a few runs, of which the first may have had to compile."""
    return min((paclab(line, cores) for _ in range(runs)), key=lambda run: run.seconds)
