"""What a benchmark cell is, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Measurement:
    """Seconds for the same work by paclab and by each peer, whose answers were checked to agree."""

    paclab: float
    peers: dict[str, float] = field(default_factory=dict)
    flops: float = 0.0  # useful floating-point operations, for the share of `sgemm`
    note: str = ""


@dataclass
class Cell:
    """One row of the benchmark. `measure` does all the work, and raises if the answers disagree.

    `marks` gives the ratio that must be reached and the goal, by peer; "fastest" is the fastest one.
    `cores` is how many cores the process that measures it is pinned to.
    """

    name: str
    measure: Callable[[], Measurement]
    marks: dict[str, tuple[float, float]] = field(default_factory=lambda: {"fastest": (1.0, 2.0)})
    cores: int = 1


def timed(work: Callable[[], Any], repeats: int = 3, enough: float = 2.0) -> tuple[float, Any]:
    """The best wall time and the result. The first call compiles and is not counted.

    Repeats stop early once they have taken `enough` seconds.
    """
    result = work()
    times: list[float] = []
    while len(times) < repeats and sum(times) < enough:
        times.append(once(work)[0])
    return min(times), result


def once(work: Callable[[], Any]) -> tuple[float, Any]:
    """For work that is slow and needs no warm-up."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result
