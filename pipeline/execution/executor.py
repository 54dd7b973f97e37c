"""What the runner needs from threads or from a cluster."""

import abc
import collections
import contextlib
import queue
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pipeline.execution.shard import Arrays, Shard
from pipeline.execution.worker import run_shards

Batch = list[Shard]  # the shards of one call: one on a CPU, perhaps many on a GPU
# A job's seconds on one core, and its number of models if known. Only `device=auto` asks for it.
Workload = Callable[[], tuple[float, int | None]]


@dataclass(frozen=True)
class Outcome:
    """What became of a batch."""

    batch: Batch
    result: list[Arrays] | str | None  # each shard's arrays, a traceback, or None if it never began
    device: str = ""
    worker_lost: bool = False


def attempt(batch: Batch, data: Any, device: str) -> list[Arrays] | str:
    """Runs on a worker. An exception comes back as text, which can always be sent and stored."""
    try:
        results = run_shards(batch, data, device)
        for _, arrays in zip(batch, results, strict=True):
            if any(array.dtype.kind in "OV" for array in arrays.values()):
                raise TypeError("A shard's arrays must hold numbers or fixed-width text.")
    except (Exception, SystemExit):
        return traceback.format_exc()
    return results


def drained(events: queue.SimpleQueue[Any], timeout: float) -> list[Any]:
    """All that is in the queue, after waiting at most `timeout` seconds for the first."""
    found = []
    with contextlib.suppress(queue.Empty):
        found.append(events.get(timeout=timeout))
        while True:
            found.append(events.get_nowait())
    return found


class Executor(abc.ABC):
    """Workers that run batches. One thread at a time calls the methods."""

    device: str  # "cpu" or "cuda"
    workers: int
    note: str = ""  # a line for the user on where the work runs, and why

    def __init__(self) -> None:
        self.shared: dict[str | None, Any] = {None: None}

    @abc.abstractmethod
    def start(self, waiting: collections.deque[Batch]) -> None:
        """Takes batches from the left of `waiting`, as far as workers have room."""

    @abc.abstractmethod
    def collect(self, timeout: float) -> list[Outcome]:
        """The batches that have ended, after waiting at most `timeout` seconds for the first."""

    @property
    @abc.abstractmethod
    def in_flight(self) -> int:
        """Batches started and not yet collected."""

    @abc.abstractmethod
    def close(self) -> None:
        """Releases the workers without waiting for what they are running."""
