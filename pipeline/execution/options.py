"""The `executor` group."""

from dataclasses import dataclass

from kernels.options import Options, option


@dataclass(frozen=True, kw_only=True)
class LocalExecutor(Options):
    """Threads in this process."""

    name = "local"

    workers: int | None = option(None, "Shards run at once. Automatic: one for each core.", low=1, high=4096)


@dataclass(frozen=True, kw_only=True)
class RayExecutor(Options):
    """Tasks on a Ray cluster."""

    name = "ray"

    address: str | None = option(None, "The cluster to join; `local` starts one.")
    gpus: float | None = option(None, "GPUs for each worker.", low=0)


EXECUTORS: dict[str, type[Options]] = {executor.name: executor for executor in (LocalExecutor, RayExecutor)}
