"""Distributions of the inputs."""

from dataclasses import dataclass

from kernels.options import Options, option

MAX_DIM = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Distribution(Options):
    dim: int = option(20, "Number of inputs d.", low=1, high=MAX_DIM)


@dataclass(frozen=True, kw_only=True)
class Sphere(Distribution):
    """Uniform on the unit sphere."""

    name = "sphere"


@dataclass(frozen=True, kw_only=True)
class Gaussian(Distribution):
    """Normal, with mean zero."""

    name = "gaussian"

    condition: float = option(1.0, "Variances fall geometrically from 1 to 1/condition.", low=1, high=1e12)
    rotate: bool = option(False, "Turn the inputs by a random rotation.")


@dataclass(frozen=True, kw_only=True)
class Boolean(Distribution):
    """Independent bits."""

    name = "boolean"

    density: float | None = option(
        None, "Probability that a bit is 1. Automatic: the one that balances the labels.", above=0, below=1
    )
