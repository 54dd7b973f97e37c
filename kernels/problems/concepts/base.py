"""What every family of targets has."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from kernels.options import Options, option
from kernels.problems.targets import Targets
from kernels.random import Key

CONCEPTS: dict[str, type["Concept"]] = {}


@dataclass(frozen=True)
class Space:
    """What a concept needs to know of the inputs."""

    dim: int
    mean: float  # of one input
    variance: float  # of one input, on average


@dataclass(frozen=True, kw_only=True)
class Concept(Options):
    """A family of targets, from which each trial draws one."""

    default_data: ClassVar[str] = "sphere"  # the distribution when the user names none
    needs_bits: ClassVar[bool] = False
    labels: ClassVar[str] = "sign"  # how scores become labels: see `kernels.problems.labelling`

    noise: float = option(0.0, "Probability that a label is flipped.", low=0, high=0.5)
    fixed: bool = option(False, "Use one target for all trials, in place of a fresh one for each.")

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            CONCEPTS[cls.name] = cls

    @property
    def classes(self) -> int:
        """0 where the label is a number."""
        return 2

    @property
    def monotone(self) -> bool:
        """Whether no target of the family has a negative weight."""
        return False

    def loaded(self) -> Self:
        """This concept with no further need of any file."""
        return self

    def balancing_density(self) -> float:
        """The probability of a 1 in each bit that makes the labels most even."""
        return 0.5

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        """A target for each of these trials, from `kernels.random.uniforms` or `normals` with this key."""
        raise NotImplementedError
