"""The `trace` group."""

from dataclasses import dataclass

from kernels.options import Options, option


@dataclass(frozen=True, kw_only=True)
class TraceOptions(Options):
    """What `paclab trace` shows."""

    rows: int = option(50, "Most steps printed. Training goes on after them.", low=0, high=100_000)
    updates_only: bool = option(False, "Print only the steps that change the model.")
    cube: bool = option(
        False, "With `data=boolean`, cycle over the whole cube in counting order in place of a sample."
    )
