"""Families of targets. Each class with a `name` joins CONCEPTS."""

from dataclasses import dataclass

from kernels.options import Options, option

CONCEPTS: dict[str, type["Concept"]] = {}


@dataclass(frozen=True, kw_only=True)
class Concept(Options):
    noise: float = option(0.0, "Probability that a label is flipped.", low=0, high=0.5)
    fixed: bool = option(False, "Use one target for all trials, in place of a fresh one for each.")

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            CONCEPTS[cls.name] = cls


@dataclass(frozen=True, kw_only=True)
class Halfspace(Concept):
    """1 when u·x ≥ offset, for a random unit vector u."""

    name = "halfspace"

    offset: float = option(0.0, "Distance of the boundary from the origin.")
    margin: float = option(0.0, "No example lies closer to the boundary than this.", low=0)


@dataclass(frozen=True, kw_only=True)
class Disjunction(Concept):
    """1 when any of k chosen bits is on."""

    name = "disjunction"

    k: int = option(4, "Number of relevant inputs.", low=1)
    negations: bool = option(False, "Negate each relevant input with probability ½.")
