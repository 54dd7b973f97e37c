"""What a cluster's nodes offer, and the check of each that `paclab doctor` prints."""

import collections
import math
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pipeline.execution.choice import usable_cores
from pipeline.execution.cluster.actor import differences, last_line, new_worker
from pipeline.execution.cluster.connection import connected
from pipeline.execution.options import RayExecutor
from pipeline.review.text import counted

CHECK_SECONDS = 120
SLIVER = 0.001  # of a GPU: enough to be assigned one

Node = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """The resources of one worker."""

    cpus: int
    gpus: float

    def __str__(self) -> str:
        return f"{self.cpus:g} CPU and {self.gpus:g} GPU"

    def room(self, nodes: list[Node]) -> int:
        """How many such workers the nodes hold when nothing else runs."""
        needs = [(name, need) for name, need in (("CPU", self.cpus), ("GPU", self.gpus)) if need]
        return sum(min(_fit(node["Resources"].get(name, 0), need) for name, need in needs) for node in nodes)


CPU_WORKER = Request(cpus=1, gpus=0)


def _fit(units: float, need: float) -> int:
    return math.floor(units) * math.floor(1 / need + 1e-9)  # a fraction cannot span two cards


def live_nodes() -> list[Node]:
    return [node for node in ray.nodes() if node["Alive"]]


def _offer(node: Node) -> str:
    return f"{node['Resources'].get('CPU', 0):g} CPU and {node['Resources'].get('GPU', 0):g} GPU"


def inventory(nodes: list[Node]) -> str:
    kinds = collections.Counter(map(_offer, nodes))
    return "; ".join(f"{counted(count, 'node')} with {offer}" for offer, count in kinds.items())


@dataclass(frozen=True)
class NodeCheck:
    name: str
    description: str
    problem: str | None


def check_nodes(options: RayExecutor, device: str) -> list[NodeCheck]:
    """Starts a worker on each node that has CPUs or GPUs. Raises InputError if there is no cluster."""
    with connected(options.address, usable_cores()) as name:
        nodes = live_nodes()
        workers = [_worker_on(node, device) for node in nodes]
        greetings = [worker and worker.greet.remote() for worker in workers]
        asked = [greeting for greeting in greetings if greeting]
        if asked:
            ray.wait(asked, num_returns=len(asked), timeout=CHECK_SECONDS)
        checks = [_check(node, greeting) for node, greeting in zip(nodes, greetings, strict=True)]
        request = Request(1, options.gpus or float(device == "cuda"))
        if not request.room(nodes):
            checks.append(NodeCheck(name, inventory(nodes), f"No node can hold a worker of {request}."))
        return checks


def _worker_on(node: Node, device: str) -> Any:
    resources = node["Resources"]
    if not (resources.get("CPU") or resources.get("GPU")):
        return None
    return new_worker(
        num_cpus=0,
        num_gpus=SLIVER if resources.get("GPU") and device != "cpu" else 0,
        scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
    )


def _check(node: Node, reference: Any) -> NodeCheck:
    name, offer = f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})", _offer(node)
    if reference is None:
        return NodeCheck(name, f"{offer}; runs no shards", None)
    try:
        greeting = ray.get(reference, timeout=0)
    except ray.exceptions.GetTimeoutError:
        return NodeCheck(name, offer, f"No worker started in {CHECK_SECONDS} s. Are its GPUs all in use?")
    except ray.exceptions.RayError as error:
        return NodeCheck(name, offer, f"A worker cannot start: {last_line(error)}")
    libraries = ", ".join(f"{library} {version}" for library, version in greeting.versions.items())
    unlike = differences(greeting)
    mismatch = f"Not the driver's version, so results may differ: {', '.join(unlike)}." if unlike else None
    return NodeCheck(name, f"{offer}; {greeting.device}; {libraries}", greeting.problem or mismatch)
