"""Workers as threads of this process. The kernels release the GIL."""

import collections
import queue
import threading
from typing import Any

from pipeline.execution.devices import backend_of
from pipeline.execution.executor import Batch, Executor, Outcome, attempt, drained


class Threads(Executor):
    """One thread for each entry of `devices`. They are daemons, so that no kernel call delays an exit."""

    def __init__(self, devices: list[str], note: str = "") -> None:
        super().__init__()
        self.device = devices[0].partition(":")[0]
        self.note = note
        self._names = {device: backend_of(device).describe() for device in set(devices)}
        self.workers = len(devices)
        self._unstarted = devices[::-1]
        self._jobs: queue.SimpleQueue[tuple[Batch, Any] | None] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
        self._in_flight = 0
        self._closed = False

    @property
    def in_flight(self) -> int:
        return self._in_flight

    def start(self, waiting: collections.deque[Batch]) -> None:
        # A spare batch for each thread keeps it busy while the runner writes.
        while waiting and self._in_flight < 2 * self.workers:
            batch = waiting.popleft()
            self._jobs.put((batch, self.shared[batch[0].data]))
            self._in_flight += 1
            if self._unstarted:
                device = self._unstarted.pop()
                threading.Thread(target=self._work, args=(device,), name="paclab-worker", daemon=True).start()

    def collect(self, timeout: float) -> list[Outcome]:
        outcomes = drained(self._outcomes, timeout)
        self._in_flight -= len(outcomes)
        return outcomes

    def close(self) -> None:
        self._closed = True
        for _ in range(self.workers):
            self._jobs.put(None)

    def _work(self, device: str) -> None:
        while (job := self._jobs.get()) and not self._closed:
            batch, data = job
            self._outcomes.put(Outcome(batch, attempt(batch, data, device), self._names[device]))
