"""Runs shards on one device. Local threads and Ray's workers both call this."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, Protocol, Self, runtime_checkable

from kernels.backends.cuda import Cuda
from pipeline.execution.blas import one_blas_thread
from pipeline.execution.devices import backend_of
from pipeline.execution.shard import Arrays, Shard

# An H100 holds 4,224 teams at once. A batch is at least four times that where it can be, and grows further
# while it is short: results reach the journal only when their whole batch has finished.
FULL_WIDTH = 16_896
BATCH_CORE_SECONDS = 300


@runtime_checkable
class Divisible(Protocol):
    """A shard of many models or trials, which a card that is short of memory can run in parts."""

    @property
    def width(self) -> int:
        """Its models, or its trials times its learners."""

    def halves(self) -> tuple[Self, Self] | None:
        """Two shards that do its work between them, or None if it cannot be divided."""

    def joined(self, first: Arrays, second: Arrays) -> Arrays:
        """Its result, from those of its halves."""


class OutOfGpuMemory(MemoryError):
    """Even the smallest piece of the work does not fit on the card."""


def batches(shards: Sequence[Shard], device: str, cards: int = 1) -> list[list[Shard]]:
    """The lists to give to `run_shards`: single shards on a CPU, and fused ones spread over `cards` GPUs."""
    if device == "cpu":
        return [[shard] for shard in shards]
    groups: dict[Hashable, list[Shard]] = {}
    for shard in shards:
        groups.setdefault((type(shard), shard.data, shard.fusion_key), []).append(shard)
    total = sum(shard.cost for shard in shards) or 1.0
    fused = []
    for group in groups.values():
        width = sum(shard.width if isinstance(shard, Divisible) else len(shard.settings) for shard in group)
        cost = sum(shard.cost for shard in group)
        full = min(width // FULL_WIDTH, int(cost / BATCH_CORE_SECONDS))
        share = max(1, math.ceil(round(cards * cost / total, 6)))
        count = min(len(group), max(1, full // share) * share)
        fused += [group[len(group) * n // count : len(group) * (n + 1) // count] for n in range(count)]
    return fused


def run_shards(shards: Sequence[Shard], data: Any, device: str) -> list[Arrays]:
    """Each shard's result, for one of the lists that `batches` gives. `device` is "cpu" or "cuda:N"."""
    backend = backend_of(device)
    with one_blas_thread():
        if not isinstance(backend, Cuda):
            return [result for shard in shards for result in shard.run([shard], data, backend)]
        with backend.active():
            return _run_within_memory(list(shards), data, backend)


def _run_within_memory(shards: list[Shard], data: Any, card: Cuda) -> list[Arrays]:
    first = shards[0]
    try:
        return first.run(shards, data, card)
    except MemoryError as error:
        if not isinstance(error, card.xp.cuda.memory.OutOfMemoryError):
            raise
        asked, held = error._size, error._total
    # Only here, past the handler, has the traceback let go of the failed attempt's arrays.
    free = card.free_bytes()
    if len(shards) > 1:
        middle = len(shards) // 2
        return _run_within_memory(shards[:middle], data, card) + _run_within_memory(
            shards[middle:], data, card
        )
    if isinstance(first, Divisible) and (halves := first.halves()):
        return [first.joined(*(_run_within_memory([half], data, card)[0] for half in halves))]
    needed = asked + held - card.xp.get_default_memory_pool().total_bytes()
    raise OutOfGpuMemory(
        f"One model does not fit on cuda:{card.index}: it needs at least {needed:,} bytes, and {free:,} are "
        "free. Use device=cpu, dtype=float32 or a card with more free memory."
    )
