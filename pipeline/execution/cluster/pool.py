"""Keeps a worker in every slot of the cluster, as nodes come and go, and feeds them batches."""

import collections
import concurrent.futures
import contextlib
import queue
import time
from dataclasses import dataclass, field
from typing import Any

import ray

from kernels.errors import InputError
from pipeline.execution.choice import usable_cores
from pipeline.execution.cluster.actor import Greeting, differences, last_line, new_worker
from pipeline.execution.cluster.connection import connected
from pipeline.execution.cluster.nodes import Request, inventory, live_nodes
from pipeline.execution.cluster.store import Store
from pipeline.execution.console import warn
from pipeline.execution.devices import too_small
from pipeline.execution.errors import RunError
from pipeline.execution.executor import Batch, Executor, Outcome, Workload, drained
from pipeline.execution.options import RayExecutor
from pipeline.execution.software import source_digest

CPU_WORKER = Request(cpus=1, gpus=0)
FIRST_WORKERS = 16  # started before the amount of work is known
SURVEY_SECONDS = 2
BUSY_NOTICE_SECONDS = 60
FAILED_STARTS = 3  # for each slot
OTHER_SOURCES = (
    "its copy of paclab is not the one that this process loaded. After editing paclab, restart Python; "
    "and leave ray.init to paclab, which then ships its code."
)


@dataclass(eq=False)
class Slot:
    """One worker, from the request for it to its end."""

    actor: Any
    request: Request
    device: str = ""  # known once it is ready
    problem: str | None = None  # an unfit worker keeps its place, so that Ray does not put another there
    batches: collections.deque[Batch] = field(default_factory=collections.deque)


class ActorPool(Executor):
    """Each worker has at most two batches: one running and one on its way."""

    def __init__(self, options: RayExecutor, device: str, workload: Workload) -> None:
        super().__init__()
        if options.gpus is not None and device == ("cpu" if options.gpus else "cuda"):
            raise InputError(f"device={device} contradicts executor.gpus={options.gpus:g}: leave one out.")
        self._options = options
        self._slots: set[Slot] = set()
        self._free: list[dict[Slot, None]] = [{}, {}]  # ready workers that hold no batch, and one
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._store = Store()
        self._in_flight = self._backlog = self._failed_starts = 0
        with contextlib.ExitStack() as cleanup:
            self._name = cleanup.enter_context(connected(options.address, options.workers or usable_cores()))
            cleanup.callback(self._dismiss_all)
            try:
                self._open(device, workload)
            except RunError as error:
                raise InputError(str(error)) from None
            self._cleanup = cleanup.pop_all()

    def _open(self, device: str, workload: Workload) -> None:
        options, nodes = self._options, live_nodes()
        # Beside CPU workers, which take every core, a GPU worker that needed one might never start.
        gpu_worker = Request(cpus=0 if options.mixed else 1, gpus=options.gpus or 1)
        reason = None
        if device == "cpu" or options.gpus == 0:
            reason = "that was asked for"
        elif device == "auto" and options.gpus is None:
            if gpu_worker.room(nodes):
                core_seconds, width = workload()
                reason = too_small(core_seconds, max(1, CPU_WORKER.room(nodes)), width)
            else:
                reason = "no node has a GPU"
        if reason is None:
            try:
                self._hire(gpu_worker)
            except Unfit as error:
                if device == "cuda":
                    raise
                reason = f"n{str(error)[1:]}".rstrip(".")
                self._dismiss_all()
        if reason is not None:
            self._hire(CPU_WORKER)
        self.device = "cpu" if reason else "cuda"
        self._mixed = options.mixed and not reason
        self.workers = self._room[self._request] + self._mixed
        using = f"CPU workers: {reason}" if reason else "GPU workers" + " and CPU workers" * self._mixed
        self.note = f"On {self._name} ({inventory(nodes)}), using {using}."

    def _hire(self, request: Request) -> None:
        """Returns once one such worker is ready."""
        self._request, self._mixed, self._backlog, self._failed_starts = request, False, FIRST_WORKERS, 0
        self._problems: dict[str, bool] = {}  # why workers were unfit, and whether the user has been told
        self._last_room = self._last_ready = self._next_survey = time.monotonic()
        while not self._free[0]:
            self.collect(0.1)

    @property
    def in_flight(self) -> int:
        return self._in_flight

    def start(self, waiting: collections.deque[Batch]) -> None:
        idle, half_full = self._free
        while waiting and idle:
            self._send(next(iter(idle)), waiting)
        # Near the end a batch waits for whichever worker is free first.
        while half_full and len(waiting) > len(self._slots):
            self._send(next(iter(half_full)), waiting)
        self._backlog = sum(map(len, waiting)) if self._mixed else len(waiting)

    def _send(self, slot: Slot, waiting: collections.deque[Batch]) -> None:
        if slot.request == self._request:
            batch = waiting.popleft()
        else:  # a CPU beside GPUs takes one shard from the far end
            *rest, last = waiting.pop()
            batch = [last]
            if rest:
                waiting.append(rest)
        key = batch[0].data
        data = [] if key is None else [self._store.reference(key, self.shared[key])]
        self._watch(slot, batch, slot.actor.run.remote(batch, data))
        slot.batches.append(batch)
        self._in_flight += 1
        self._file(slot)

    def _watch(self, slot: Slot, batch: Batch | None, reference: ray.ObjectRef) -> None:
        """A callback costs the same however many calls are out, which `ray.wait` does not."""
        reference.future().add_done_callback(
            lambda future: self._events.put((slot, batch, future, reference))
        )

    def _file(self, slot: Slot) -> None:
        for load, slots in enumerate(self._free):
            slots.pop(slot, None)
            if len(slot.batches) == load and slot in self._slots:
                slots[slot] = None

    def collect(self, timeout: float) -> list[Outcome]:
        if time.monotonic() >= self._next_survey:
            self._survey()
        outcomes = []
        for slot, batch, future, _ in drained(self._events, timeout):
            if slot not in self._slots:
                continue
            if batch is None:
                self._greeted(slot, future)
            else:
                outcomes += self._ended(slot, batch, future)
        self._in_flight -= len(outcomes)
        return outcomes

    def _greeted(self, slot: Slot, future: concurrent.futures.Future[Greeting]) -> None:
        self._next_survey = min(self._next_survey, time.monotonic() + 0.2)
        if error := future.exception():
            self._problems.setdefault(last_line(error), False)
            self._failed_starts += 1
            self._dismiss(slot)
            return
        greeting = future.result()
        slot.problem = greeting.problem
        if greeting.sources != source_digest():
            slot.problem = OTHER_SOURCES
        if slot.problem:
            self._problems.setdefault(slot.problem, False)
        else:
            slot.device = ", ".join([greeting.device, *differences(greeting)])
            self._failed_starts = 0
            self._file(slot)

    def _ended(self, slot: Slot, batch: Batch, future: concurrent.futures.Future[Any]) -> list[Outcome]:
        error = future.exception()
        if error is None or isinstance(error, ray.exceptions.RayTaskError):
            slot.batches.remove(batch)
            self._file(slot)
            return [Outcome(batch, str(error) if error else future.result(), slot.device)]
        self._dismiss(slot)
        self._next_survey = 0
        running, *unstarted = slot.batches
        lost = Outcome(running, f"{type(error).__name__}: {error}", worker_lost=True)
        return [*(Outcome(batch, None) for batch in unstarted), lost]

    def _survey(self) -> None:
        """Asks for the workers that there is room and work for, and fails if none can come."""
        now, nodes = time.monotonic(), live_nodes()
        self._next_survey = now + SURVEY_SECONDS
        self._room = {self._request: self._request.room(nodes)}
        if self._mixed:
            self._room[CPU_WORKER] = max(0, CPU_WORKER.room(nodes) - self._room[self._request])
        self._check_prospects(now, inventory(nodes))
        for request, room in self._room.items():
            wanted = (request == self._request and self._options.workers) or room
            if request == self._request:
                wanted = max(wanted, 1)  # a request that cannot be met yet is what an autoscaler sees
            held = [slot for slot in self._slots if slot.request == request]
            unfit = sum(slot.problem is not None for slot in held)
            for _ in range(min(wanted, unfit + self._backlog + self._in_flight) - len(held)):
                actor = new_worker(num_cpus=request.cpus, num_gpus=request.gpus)
                self._slots.add(slot := Slot(actor, request))
                self._watch(slot, None, actor.greet.remote())

    def _check_prospects(self, now: float, nodes: str) -> None:
        room = sum(self._room.values())
        if any(slot.device for slot in self._slots) and room:
            self._last_room = self._last_ready = now
            for problem in [problem for problem, told in self._problems.items() if not told]:
                self._problems[problem] = True
                warn(f"A worker cannot be used: {problem}")
            return
        unfit = sum(slot.problem is not None for slot in self._slots)
        slots = min(room, self._options.workers or room)
        if room and (unfit >= slots or self._failed_starts >= FAILED_STARTS * min(slots, FIRST_WORKERS)):
            raise Unfit(f"No worker of {self._request} can run: {next(iter(self._problems))}")
        if room:
            self._last_room = now
        elif now - self._last_room >= self._options.wait:
            raise RunError(
                f"Each worker needs {self._request}, and no node of {self._name} can hold one: "
                f"it has {nodes}. Add a node, or change device and executor.gpus. To wait for an autoscaler, "
                f"raise executor.wait from {self._options.wait:g} seconds."
            )
        if now - self._last_ready >= BUSY_NOTICE_SECONDS:
            self._last_ready = now
            warn(f"Waiting for {self._request} to come free on {self._name}, which has {nodes}.")

    def _dismiss(self, slot: Slot) -> None:
        self._slots.remove(slot)
        self._file(slot)
        ray.kill(slot.actor)

    def _dismiss_all(self) -> None:
        for slot in list(self._slots):
            self._dismiss(slot)

    def close(self) -> None:
        self._cleanup.close()


class Unfit(RunError):
    """There is room for workers, but none of them works."""
