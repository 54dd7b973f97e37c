"""Chooses between a cluster's CPUs and GPUs, and feeds its workers."""

import collections
import concurrent.futures
import contextlib
import math
import pickle
import threading

import ray

from kernels.errors import InputError
from pipeline.errors import RunError, Stopped
from pipeline.execution.choice import usable_cores
from pipeline.execution.cluster.connection import connected
from pipeline.execution.cluster.crew import FIRST_WORKERS, Call, Crew, Member, Unfit
from pipeline.execution.cluster.nodes import CPU_WORKER, Request, inventory, live_nodes
from pipeline.execution.cluster.store import Store
from pipeline.execution.devices import too_small
from pipeline.execution.executor import Batch, Executor, Outcome, Workload, drained
from pipeline.execution.options import RayExecutor

# A call costs the driver several times what a shard does, so short batches travel together.
CALLS_PER_SECOND = 50
SHORTEST_CALL_SECONDS = 0.1
BATCHES_PER_CALL = 64


class ActorPool(Executor):
    """Each worker has at most two calls: one running and one on its way."""

    def __init__(self, options: RayExecutor, device: str, workload: Workload, stop: threading.Event) -> None:
        super().__init__()
        if options.gpus is not None and device == ("cpu" if options.gpus else "cuda"):
            raise InputError(f"device={device} contradicts executor.gpus={options.gpus:g}: leave one out.")
        self._options, self._stop = options, stop
        self._free: list[dict[Member, None]] = [{}, {}]  # ready workers that hold no call, and one
        self._store = Store()
        self._suspects: set[str] = set()  # shards that were on a worker when it died
        self._in_flight, self._backlog = 0, FIRST_WORKERS
        with contextlib.ExitStack() as self._cleanup:
            cores = options.workers or usable_cores()
            self._cluster = self._cleanup.enter_context(connected(options.address, cores))
            try:
                self._open(device, workload)
            except RunError as error:
                raise InputError(str(error)) from None
            self._cleanup = self._cleanup.pop_all()

    def _open(self, device: str, workload: Workload) -> None:
        options, nodes = self._options, live_nodes()
        # Beside CPU workers, which take every core, a GPU worker that needed one might never start.
        gpu_worker = Request(cpus=0 if options.mixed else 1, gpus=options.gpus or 1)
        why_cpu = None
        if device == "cpu" or options.gpus == 0:
            why_cpu = "that was asked for"
        elif device == "auto" and options.gpus is None:
            if gpu_worker.room(nodes):
                core_seconds, width = workload()
                why_cpu = too_small(core_seconds, max(1, CPU_WORKER.room(nodes)), width)
            else:
                why_cpu = "no node has a GPU"
        if why_cpu is None:
            try:
                self._hire(gpu_worker, options.mixed)
            except Unfit as error:
                if device == "cuda":
                    raise
                why_cpu = f"n{str(error)[1:]}".rstrip(".")
                self._crew.dismiss_all()
        if why_cpu is not None:
            self._hire(CPU_WORKER, mixed=False)
        self.device = "cpu" if why_cpu else "cuda"
        room = self._crew.room[self._crew.request]
        self.workers = max(1, min(room, options.workers or room)) + self._crew.mixed  # the CPUs get one share
        using = f"CPU workers: {why_cpu}" if why_cpu else "GPU workers" + " and CPU workers" * options.mixed
        self.note = f"On {self._cluster} ({inventory(live_nodes())}), using {using}."

    def _hire(self, request: Request, mixed: bool) -> None:
        """Returns once one such worker is ready."""
        self._crew = Crew(request, mixed, self._options, self._cluster)
        self._cleanup.callback(self._crew.dismiss_all)
        while not self._free[0]:
            if self._stop.is_set():
                raise Stopped
            self.collect(0.1)

    @property
    def in_flight(self) -> int:
        return self._in_flight

    def start(self, waiting: collections.deque[Batch]) -> None:
        idle, half_full = self._free
        while waiting and idle:
            self._send(next(iter(idle)), waiting)
        # Near the end a batch waits for whichever worker is free first.
        while half_full and len(waiting) > len(self._crew.members):
            self._send(next(iter(half_full)), waiting)
        self._backlog = sum(map(len, waiting)) if self._crew.mixed else len(waiting)

    def _next_call(self, member: Member, waiting: collections.deque[Batch]) -> Call:
        if member.request != self._crew.request:  # a CPU beside GPUs takes one shard from the far end
            *rest, last = waiting.pop()
            if rest:
                waiting.append(rest)
            return [[last]]
        workers = len(self._crew.members)
        seconds = max(SHORTEST_CALL_SECONDS, workers / CALLS_PER_SECOND)
        most = min(BATCHES_PER_CALL, math.ceil(len(waiting) / (4 * workers)))  # shrinks towards the end
        call: Call = []
        while len(call) < most and seconds > 0:
            if waiting[0][0].key in self._suspects:
                return call or [waiting.popleft()]
            call.append(waiting.popleft())
            seconds -= sum(shard.cost for shard in call[-1])
        return call

    def _send(self, member: Member, waiting: collections.deque[Batch]) -> None:
        call = self._next_call(member, waiting)
        new_keys = {key for batch in call if (key := batch[0].data) is not None} - member.data_keys
        parcels = {key: self._store.parcel(key, self.shared[key]) for key in new_keys}
        self._crew.watch(member, call, member.actor.run.remote(ray.cloudpickle.dumps(call), parcels))
        member.data_keys |= new_keys
        member.calls.append(call)
        self._in_flight += len(call)
        self._file(member)

    def _file(self, member: Member) -> None:
        for load, members in enumerate(self._free):
            members.pop(member, None)
            if len(member.calls) == load and member.device and member in self._crew.members:
                members[member] = None

    def collect(self, timeout: float) -> list[Outcome]:
        self._crew.survey(demand=self._backlog + self._in_flight)
        outcomes = []
        for member, call, future in drained(self._crew.replies, timeout):
            if member in self._crew.members:
                if call is None:
                    self._crew.admit(member, future)
                else:
                    outcomes += self._ended(member, call, future)
                self._file(member)
        self._in_flight -= len(outcomes)
        return outcomes

    def _ended(self, member: Member, call: Call, future: concurrent.futures.Future[bytes]) -> list[Outcome]:
        error = future.exception()
        if error is None or isinstance(error, ray.exceptions.RayTaskError):
            member.calls = collections.deque(other for other in member.calls if other is not call)
            results = [str(error)] * len(call) if error else pickle.loads(future.result())
            return [
                Outcome(batch, result, member.device) for batch, result in zip(call, results, strict=True)
            ]
        self._crew.dismiss(member)
        # Only a batch that ran alone can be blamed. Those of a larger call run alone next time.
        outcomes = [Outcome(batch, None) for held in member.calls for batch in held]
        running = member.calls[0]
        self._suspects.update(batch[0].key for batch in running)
        if len(running) == 1:
            outcomes[0] = Outcome(running[0], f"{type(error).__name__}: {error}", worker_lost=True)
        return outcomes

    def close(self) -> None:
        self._cleanup.close()
