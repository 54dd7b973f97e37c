"""Shards that do next to nothing, and fail, hang or die on request."""

import contextlib
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.execution.journal import Journal
from pipeline.execution.runner import ShardRunner
from pipeline.execution.shard import Shard
from pipeline.execution.threads import Threads


@dataclass(frozen=True, kw_only=True)
class Square(Shard):
    """Squares its setting's number. Each try leaves a line with its process id in `log`."""

    log: str
    bad_tries: int = 0
    fault: str = "raise"
    seconds: float = 0.0

    @property
    def cost(self):
        return 0.01

    @property
    def fusion_key(self):
        return "square"

    def tries(self):
        path = Path(self.log, str(self.settings[0]))
        return [int(line) for line in path.read_text().split()] if path.exists() else []

    @classmethod
    def run(cls, shards, data, backend):
        results = []
        for shard in shards:
            with Path(shard.log, str(shard.settings[0])).open("a") as log:
                print(os.getpid(), file=log)
            if len(shard.tries()) <= shard.bad_tries:
                if shard.fault == "die":
                    os.kill(os.getpid(), signal.SIGKILL)
                if shard.fault == "raise":
                    raise ValueError(f"no square for {shard.settings[0]}")
                while not Path(shard.log, "go").exists():
                    time.sleep(0.02)
            time.sleep(shard.seconds)
            results.append({"square": np.array(shard.settings[0] ** 2 + (0 if data is None else data.sum()))})
        return results


def squares(log, count, faulty=(), **fields):
    """`count` shards. Only those in `faulty` get `bad_tries`."""
    bad_tries = fields.pop("bad_tries", 99)
    return [
        Square(settings=(n,), log=str(log), bad_tries=bad_tries * (n in faulty), **fields)
        for n in range(count)
    ]


def values(results):
    return [result["square"].item() if isinstance(result, dict) else None for result in results]


@contextlib.contextmanager
def local_runner(folder, workers=1):
    """A runner on CPU threads, for running an experiment outside `launch`."""
    with (
        contextlib.closing(Threads(["cpu"] * workers)) as executor,
        contextlib.closing(Journal(folder / "journal.bin")) as journal,
    ):
        yield ShardRunner(executor, journal)
