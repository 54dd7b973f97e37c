"""Keeps a worker wherever the cluster has room for one, as nodes come and go."""

import collections
import concurrent.futures
import queue
import time
from dataclasses import dataclass, field
from typing import Any

import ray

from pipeline.errors import RunError
from pipeline.execution.cluster.actor import Greeting, differences, last_line, new_worker
from pipeline.execution.cluster.nodes import CPU_WORKER, Request, inventory, live_nodes
from pipeline.execution.console import warn
from pipeline.execution.executor import Batch
from pipeline.execution.options import RayExecutor
from pipeline.execution.software import source_digest

FIRST_WORKERS = 16  # started before the amount of work is known
SURVEY_SECONDS = 2
BUSY_NOTICE_SECONDS = 60
FAILED_STARTS = 3  # for each place
OTHER_SOURCES = (
    "its copy of paclab is not the one that this process loaded. After editing paclab, restart Python; "
    "and leave ray.init to paclab, which then ships its code."
)

Call = list[Batch]  # what one message to a worker holds


class Unfit(RunError):
    """There is room for workers, but none of them works."""


@dataclass(eq=False)
class Member:
    """One worker, from the request for it to its end."""

    actor: Any
    request: Request
    device: str = ""  # known once it is ready
    is_unfit: bool = False  # it keeps its place, so that Ray does not put another there
    calls: collections.deque[Call] = field(default_factory=collections.deque)
    data_keys: set[str] = field(default_factory=set)  # of the shared data that it has been sent


class Crew:
    """Workers of one request and, if `mixed`, CPU workers on the cores that those leave."""

    def __init__(self, request: Request, mixed: bool, options: RayExecutor, cluster: str) -> None:
        self.request, self.mixed = request, mixed
        self.members: set[Member] = set()
        self.room: dict[Request, int] = {}
        self.replies: queue.SimpleQueue[Any] = queue.SimpleQueue()  # (member, call or None, future)
        self._options, self._cluster = options, cluster
        self._problems: dict[str, bool] = {}  # why workers were unfit, and whether the user has been told
        self._failed_starts = 0
        self._has_worked = False
        self._last_room = self._last_ready = self._next_survey = time.monotonic()

    def watch(self, member: Member, call: Call | None, reference: ray.ObjectRef) -> None:
        """A callback costs the same however many calls are out, which `ray.wait` does not."""

        def arrived(future: concurrent.futures.Future[Any], _kept_alive: Any = reference) -> None:
            self.replies.put((member, call, future))

        reference.future().add_done_callback(arrived)

    def admit(self, member: Member, future: concurrent.futures.Future[Greeting]) -> None:
        """Judges a new worker by its greeting."""
        self._next_survey = min(self._next_survey, time.monotonic() + 0.2)
        if error := future.exception():
            self._problems.setdefault(last_line(error), False)
            self._failed_starts += 1
            self.dismiss(member)
            return
        greeting = future.result()
        if problem := greeting.problem if greeting.sources == source_digest() else OTHER_SOURCES:
            self._problems.setdefault(problem, False)
            member.is_unfit = True
        else:
            member.device = ", ".join([greeting.device, *differences(greeting)])
            self._failed_starts, self._has_worked = 0, True

    def dismiss(self, member: Member) -> None:
        self.members.remove(member)
        self._next_survey = min(self._next_survey, time.monotonic() + 0.2)
        ray.kill(member.actor)

    def dismiss_all(self) -> None:
        for member in list(self.members):
            self.dismiss(member)

    def survey(self, demand: int) -> None:
        """Now and then, asks for up to `demand` workers, and raises RunError if none can come."""
        if (now := time.monotonic()) < self._next_survey:
            return
        self._next_survey, nodes = now + SURVEY_SECONDS, live_nodes()
        self.room = {self.request: self.request.room(nodes)}
        # A request that cannot be met yet is what an autoscaler sees.
        wanted = {self.request: self._options.workers or max(1, self.room[self.request])}
        if self.mixed and self._has_worked:
            spare_cores = max(0, CPU_WORKER.room(nodes) - self.room[self.request])
            wanted[CPU_WORKER] = self.room[CPU_WORKER] = spare_cores
        self._check_prospects(now, inventory(nodes))
        for request, count in wanted.items():
            held = [member for member in self.members if member.request == request]
            unfit = sum(member.is_unfit for member in held)
            places = max(self.room[request], count)
            for _ in range(min(places, unfit + min(count, demand)) - len(held)):
                member = Member(new_worker(num_cpus=request.cpus, num_gpus=request.gpus), request)
                self.members.add(member)
                self.watch(member, None, member.actor.greet.remote())

    def _check_prospects(self, now: float, nodes: str) -> None:
        room = sum(self.room.values())
        if room:
            self._last_room = now
        elif now - self._last_room >= self._options.wait:
            raise RunError(
                f"Each worker needs {self.request}, and no node of {self._cluster} can hold one: "
                f"it has {nodes}. Add a node, or change device and executor.gpus. To wait for an autoscaler, "
                f"raise executor.wait from {self._options.wait:g} seconds."
            )
        if any(member.device for member in self.members):
            self._last_ready = now
            for problem in [problem for problem, told in self._problems.items() if not told]:
                self._problems[problem] = True
                warn(f"A worker cannot be used: {problem}")
            return
        unfit = sum(member.is_unfit for member in self.members)
        enough_tried = min(room, 4 * FIRST_WORKERS)
        if room and (unfit >= enough_tried or self._failed_starts >= FAILED_STARTS * enough_tried):
            raise Unfit(f"No worker of {self.request} can run: {next(iter(self._problems))}")
        if now - self._last_ready >= BUSY_NOTICE_SECONDS:
            self._last_ready = now
            warn(f"Waiting for {self.request} to come free on {self._cluster}, which has {nodes}.")
