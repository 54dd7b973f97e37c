"""The `executor` group."""

from dataclasses import dataclass

from kernels.errors import InputError
from kernels.options import Options, option


@dataclass(frozen=True, kw_only=True)
class LocalExecutor(Options):
    """Threads in this process."""

    name = "local"

    workers: int | None = option(None, "Shards run at once. Automatic: one for each core.", low=1, high=4096)


@dataclass(frozen=True, kw_only=True)
class RayExecutor(Options):
    """Worker processes on a Ray cluster."""

    name = "ray"

    address: str | None = option(
        None,
        "The cluster to join, as HOST:PORT; `local` starts one. "
        "Automatic: `RAY_ADDRESS`, else the cluster running on this machine, else `local`.",
    )
    workers: int | None = option(
        None,
        "Workers to ask for; an autoscaler adds nodes for them. Automatic: as many as the nodes hold.",
        low=1,
        high=100_000,
    )
    gpus: float | None = option(
        None,
        "GPUs for each worker; a fraction shares a card. Automatic: 1 when the device is a GPU, else 0.",
        low=0,
        high=1,
    )
    mixed: bool = option(
        False, "Run CPU workers beside the GPU workers. Rounding then depends on which of them gets a shard."
    )
    wait: float = option(
        10.0, "Seconds to wait while no node can hold a worker. Raise it for an autoscaler.", low=0
    )

    def check(self) -> None:
        if self.gpus and self.gpus < 1e-4:
            raise InputError(f"executor.gpus={self.gpus} is finer than Ray counts: use at least 0.0001.")


EXECUTORS: dict[str, type[Options]] = {executor.name: executor for executor in (LocalExecutor, RayExecutor)}
