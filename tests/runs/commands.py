"""Small runs of the real command, and ways to compare and disturb them."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from pipeline.runs.folder import RunFolder

ROOT = Path(__file__).parents[2]
QUIET = ["tracking=none", "report.enabled=false"]
SEEDS = 6  # each is a shard
SWEEP = [
    "learner=sgd",
    "learner.lr=0.01,0.1,1",
    "learner.epochs=3",
    "data.samples=400",
    f"seed=range({SEEDS})",
]
PAC = ["learner=perceptron", "data.dim=4,8", "pac.trials=400", "pac.epsilon=0.2"]


def tables(path):
    folder = RunFolder(path)
    return {name: folder.table(name) for name in ("results", "curves", "settings")}


def assert_same_tables(path, reference):
    for table, expected in zip(tables(path).values(), tables(reference).values(), strict=True):
        assert len(table)
        pd.testing.assert_frame_equal(table, expected, check_exact=True)
    assert Path(path, "results.csv").read_bytes() == Path(reference, "results.csv").read_bytes()


@contextlib.contextmanager
def started(*arguments, module="pipeline", **environment):
    """`python -m MODULE ARGUMENTS`, with both streams on `stdout`. It is killed if it outlives the block."""
    with subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def ended(process, seconds=300):
    """The exit code and all the output."""
    output, _ = process.communicate(timeout=seconds)
    return process.returncode, output


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def paused(out, *arguments, after=2, **environment):
    """The command, held once `after` shards are in the journal. `go_on(out)` releases it."""
    marker = f"{out}.paused"
    with started(marker, after, *arguments, module="tests.runs.pausing", **environment) as process:
        wait_for(Path(marker).exists, process)
        yield process


def go_on(out):
    Path(f"{out}.paused").unlink()
