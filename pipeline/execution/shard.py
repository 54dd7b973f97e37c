"""The unit of work, and what an experiment needs from whatever runs it."""

import abc
import functools
import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from kernels.backends.base import Backend

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Shard(abc.ABC):
    """A pure function of its fields, which must pickle and have a complete, stable `repr`."""

    settings: tuple[int, ...]  # the rows of the results that depend on it
    data: str | None = None  # the key, from `Runner.share`, of the object that it reads

    @functools.cached_property
    def key(self) -> str:
        """Its name in the journal."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:24]

    @property
    @abc.abstractmethod
    def cost(self) -> float:
        """Estimated seconds on one CPU core."""

    @property
    def fusion_key(self) -> Hashable:
        """A GPU may run shards of one class, data and fusion key as one batch."""
        return self.key

    @classmethod
    @abc.abstractmethod
    def run(cls, shards: Sequence[Self], data: Any, backend: Backend) -> list[Arrays]:
        """Each shard's result. A CPU gets one shard at a time."""


@dataclass(frozen=True)
class Failure:
    """What is left of a shard that kept raising."""

    traceback: str


class Runner(Protocol):
    """Runs shards, and remembers their results in the run folder.

    An experiment is a deterministic function that calls `run` stage by stage. Resuming calls it
    again, and only the shards that the journal lacks are computed.
    """

    def share(self, key: str, data: Any) -> None:
        """Makes `data` available to the shards that name `key`, which must identify its contents."""

    def run(self, stage: str, shards: Sequence[Shard]) -> Iterator[Arrays | Failure]:
        """Finishes all the shards, then yields their results in order, reading each as it is needed."""
