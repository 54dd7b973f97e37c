"""The worker process. It is an actor, so its data, compiled code and CUDA context outlive a shard."""

import functools
import gc
import os
import pickle
from dataclasses import dataclass
from typing import Any

import ray

from kernels.backends.cuda_probe import NoGpu, working_card
from pipeline.execution.blas import ONE_THREAD, one_blas_thread
from pipeline.execution.cluster.store import Parcel, unpacked
from pipeline.execution.devices import backend_of
from pipeline.execution.executor import attempt
from pipeline.execution.software import source_digest, versions

DATA_SETS_KEPT = 32  # with whatever they have cached, on the card too


@dataclass(frozen=True)
class Greeting:
    """What a worker says of itself before it is given a shard."""

    device: str
    versions: dict[str, str]
    sources: str
    problem: str | None = None


def assigned_device() -> str:
    """A worker without a GPU can still see every card, so only the assignment counts."""
    assigned = ray.get_runtime_context().get_accelerator_ids()["GPU"]
    if not assigned:
        return "cpu"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return f"cuda:{visible.split(',').index(assigned[0]) if visible else assigned[0]}"


class Worker:
    def __init__(self) -> None:
        gc.set_threshold(1_000_000)  # imports and compiling make many objects and little garbage
        self._device = assigned_device()
        self._parcels: dict[str, Parcel] = {}
        self._data = functools.lru_cache(DATA_SETS_KEPT)(lambda key: key and unpacked(self._parcels[key]))

    def greet(self) -> Greeting:
        import numba  # noqa: F401  # a node that lacks it must not be given shards

        try:
            if self._device != "cpu":
                working_card(int(self._device.removeprefix("cuda:")))
        except NoGpu as missing:
            return Greeting("no working GPU", versions(), source_digest(), problem=str(missing))
        return Greeting(backend_of(self._device).describe(), versions(), source_digest())

    def run(self, call: bytes, parcels: dict[str, Parcel]) -> bytes:
        """Each batch's arrays or traceback. Ray passes bytes much faster than many small objects."""
        self._parcels |= parcels
        with one_blas_thread():
            results = [
                attempt(batch, self._data(batch[0].data), self._device) for batch in pickle.loads(call)
            ]
        return pickle.dumps(results, protocol=5)


_ACTOR: Any = ray.remote(Worker)


def new_worker(**options: Any) -> Any:
    """An actor's handle. The process starts once a node has room for it."""
    return _ACTOR.options(enable_task_events=False, runtime_env={"env_vars": ONE_THREAD}, **options).remote()


def differences(greeting: Greeting) -> list[str]:
    """The worker's libraries whose versions are not the driver's."""
    ours = versions()
    return [f"{name} {text}" for name, text in greeting.versions.items() if ours.get(name, text) != text]


def last_line(error: BaseException) -> str:
    return str(error).strip().rpartition("\n")[2]
