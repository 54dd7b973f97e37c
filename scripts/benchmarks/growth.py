"""Whole processes at ten times the usual size: time and peak memory may grow tenfold at most."""

import functools
from collections.abc import Iterator

from scripts.benchmarks.harness import Cell, Measurement
from scripts.benchmarks.process import fastest, paclab

SWEEP = (
    "sweep learner=sgd learner.tol=0 learner.epochs=10 learner.l2=logspace(1e-6,1e-2,10) learner.lr=logspace"
)
PAC = "pac data.dim=20 learner.bias=false"
GROWN = {
    "settings": (SWEEP + "(1e-3,1,{1})", 10_000),
    "rows": (SWEEP + "(1e-3,1,25) data.dim=100 data.samples={0}", 50_000),
    "features": (SWEEP + "(1e-3,1,25) data.samples=10000 data.dim={0}", 500),
    "trials": (PAC + " pac.trials={0} pac.sizes=range(25,1025,25)", 100_000),
    "examples a trial": (PAC + " pac.trials=400 pac.max_samples={0} pac.sizes=logspace(10,{0},20)", 200_000),
}


def grown(template: str, usual: int) -> Measurement:
    def line(size: int) -> str:
        return template.format(size, size // 10) + " tracking=none device=cpu"

    small, large = fastest(line(usual)), paclab(line(10 * usual))
    memory = f"peak memory {small.peak_bytes / 1e6:,.0f} MB, then {large.peak_bytes / 1e6:,.0f} MB"
    return Measurement(large.seconds, {"ten usual runs": 10 * small.seconds}, note=memory)


def cells() -> Iterator[Cell]:
    for what, (template, usual) in GROWN.items():
        name = f"From {usual:,} to {10 * usual:,} {what}"
        yield Cell(name, functools.partial(grown, template, usual), {"fastest": (1, 1)}, cores=2)
