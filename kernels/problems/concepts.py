"""Families of targets. Each class with a `name` joins CONCEPTS."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from kernels.errors import InputError
from kernels.options import Options, option
from kernels.problems import concept_files
from kernels.problems.distributions import MAX_DIM
from kernels.problems.targets import Targets, nested_formulas, parities, weighted_votes
from kernels.random import Key, normals, uniforms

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
        raise NotImplementedError


def _random_directions(
    space: Space, key: Key, trials: np.ndarray, *, length: float = 1, offset: float = 0, units: int = 1
) -> Targets:
    """Scores u·(x − mean) − offset, for uniformly random u of the given length."""
    directions = normals(key, trials, units * space.dim).reshape(len(trials), units, space.dim)
    weights = length * directions / np.linalg.norm(directions, axis=2, keepdims=True)
    return Targets(weights, -offset - space.mean * weights.sum(axis=2), np.zeros(len(trials)))


@dataclass(frozen=True, kw_only=True)
class Halfspace(Concept):
    """1 when u·x ≥ offset, for a random unit vector u. On bits, x is measured from its mean."""

    name = "halfspace"

    offset: float = option(0.0, "Distance of the boundary from the mean input.", low=-1e6, high=1e6)
    margin: float = option(0.0, "No example lies closer to the boundary than this.", low=0, high=1e6)

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        targets = _random_directions(space, key, trials, offset=self.offset)
        return replace(targets, margin=np.full(len(trials), self.margin))


@dataclass(frozen=True, kw_only=True)
class Linear(Concept):
    """The number u·x − offset, for a random unit vector u."""

    name = "linear"
    labels = "value"

    noise: float = option(0.0, "Standard deviation σ of the normal noise on each label.", low=0, high=1e12)
    offset: float = option(0.0, "Subtracted from every label.", low=-1e12, high=1e12)

    @property
    def classes(self) -> int:
        return 0

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        return _random_directions(space, key, trials, offset=self.offset)


def _scale_option() -> Any:
    return option(4.0, "Spread of the teacher's scores; larger gives cleaner labels.", above=0, high=1e6)


@dataclass(frozen=True, kw_only=True)
class Logistic(Concept):
    """1 with probability sigmoid(score), for a random linear score. The clean label is the likelier one."""

    name = "logistic"
    labels = "logistic"

    offset: float = option(0.0, "Distance of the boundary from the mean input.", low=-1e6, high=1e6)
    scale: float = _scale_option()

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        length = self.scale / math.sqrt(space.variance)
        return _random_directions(space, key, trials, length=length, offset=length * self.offset)


@dataclass(frozen=True, kw_only=True)
class Softmax(Concept):
    """A class drawn from the softmax of random linear scores. The clean label is the likeliest one."""

    name = "softmax"
    labels = "softmax"

    noise: float = option(0.0, "Probability that a label becomes one of the other classes.", low=0, high=0.5)
    classes: int = option(3, "Number of classes.", low=2, high=1000)
    scale: float = _scale_option()

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        length = self.scale / math.sqrt(space.variance)
        targets = _random_directions(space, key, trials, length=length, units=self.classes)
        if self.classes > 2:
            return targets
        return replace(targets, weights=np.diff(targets.weights, axis=1), bias=np.diff(targets.bias, axis=1))


@dataclass(frozen=True, kw_only=True)
class Logical(Concept):
    """A function of k of the bits."""

    needs_bits = True
    negations = False

    k: int | None = option(None, "Number of relevant inputs. Automatic: all of them.", low=1, high=MAX_DIM)

    @property
    def monotone(self) -> bool:
        return not self.negations

    def states(self, dim: int) -> int:
        """The most states that one of its `Programs` can have."""
        return 2

    def literals(self, dim: int, key: Key, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """k distinct inputs in random order, and which of them are negated: both [T, k]."""
        k = self.k or dim
        places = np.arange(k) + (uniforms(key, trials, k) * (dim - np.arange(k))).astype(np.int64)
        inputs, each = np.tile(np.arange(dim), (len(trials), 1)), np.arange(len(trials))
        for i, place in enumerate(places.T):  # the first k swaps of a Fisher–Yates shuffle
            inputs[each, i], inputs[each, place] = inputs[each, place], inputs[each, i]
        return inputs[:, :k].copy(), (uniforms(key, trials, k, attempt=1) < 0.5) & self.negations


def _k_option(default: int) -> Any:
    return option(default, "Number of relevant inputs.", low=1, high=MAX_DIM)


def _negations_option(default: bool) -> Any:
    return option(default, "Negate each relevant input with probability ½.")


@dataclass(frozen=True, kw_only=True)
class Disjunction(Logical):
    """1 when any of k chosen bits is on."""

    name = "disjunction"

    k: int = _k_option(4)
    negations: bool = _negations_option(False)

    def balancing_density(self) -> float:
        return 0.5 if self.negations else 1 - 2 ** (-1 / self.k)

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        inputs, negated = self.literals(space.dim, key, trials)
        return nested_formulas(space.dim, inputs, negated, np.ones_like(negated))


@dataclass(frozen=True, kw_only=True)
class Conjunction(Logical):
    """1 when all of k chosen bits are on."""

    name = "conjunction"

    k: int = _k_option(4)
    negations: bool = _negations_option(False)

    def balancing_density(self) -> float:
        return 0.5 if self.negations else 2 ** (-1 / self.k)

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        inputs, negated = self.literals(space.dim, key, trials)
        return nested_formulas(space.dim, inputs, negated, np.zeros_like(negated), start=1)


@dataclass(frozen=True, kw_only=True)
class ROfK(Logical):
    """1 when at least r of k chosen bits are on."""

    name = "r_of_k"

    k: int = _k_option(5)
    r: int | None = option(None, "How many must be on. Automatic: a majority.", low=1, high=MAX_DIM)
    negations: bool = _negations_option(False)

    @property
    def needed(self) -> int:
        return self.r or self.k // 2 + 1

    def check(self) -> None:
        if self.needed > self.k:
            raise InputError(f"concept.r={self.r} is more than concept.k={self.k}: lower r or raise k.")

    def states(self, dim: int) -> int:
        return self.needed + 1

    def balancing_density(self) -> float:
        from scipy.special import betaincinv

        if self.negations or 2 * self.needed == self.k + 1:
            return 0.5
        return round(float(betaincinv(self.needed, self.k - self.needed + 1, 0.5)), 12)

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        inputs, negated = self.literals(space.dim, key, trials)
        needed = np.full(len(trials), self.needed)
        return weighted_votes(space.dim, inputs, negated, np.ones_like(inputs), needed)


@dataclass(frozen=True, kw_only=True)
class Nested(Logical):
    """((l₁ OP l₂) OP l₃)…, where each OP is AND or OR with probability ½."""

    name = "nested"

    negations: bool = _negations_option(True)

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        inputs, negated = self.literals(space.dim, key, trials)
        is_or = uniforms(key, trials, inputs.shape[1], attempt=2) < 0.5
        is_or[:, 0] = True
        return nested_formulas(space.dim, inputs, negated, is_or)


@dataclass(frozen=True, kw_only=True)
class Threshold(Logical):
    """1 when a sum with random whole weights is above its mean."""

    name = "threshold"

    max_weight: int = option(10, "The weights' sizes are uniform from 1 to this.", low=1, high=10**9)
    negations: bool = _negations_option(True)

    def states(self, dim: int) -> int:
        return (self.k or dim) * self.max_weight + 1

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        inputs, negated = self.literals(space.dim, key, trials)
        votes = 1 + (uniforms(key, trials, inputs.shape[1], attempt=2) * self.max_weight).astype(np.int64)
        mean = (votes * np.where(negated, 1 - space.mean, space.mean)).sum(axis=1)
        return weighted_votes(space.dim, inputs, negated, votes, np.floor(mean) + 1)


@dataclass(frozen=True, kw_only=True)
class Parity(Logical):
    """1 when an odd number of k chosen bits are on. No linear learner can learn it."""

    name = "parity"

    k: int = _k_option(4)

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        return parities(space.dim, self.literals(space.dim, key, trials)[0])


@dataclass(frozen=True, kw_only=True)
class ConceptFile(Concept):
    """One Boolean function from an NBF or TF file, which also fixes the number of inputs."""

    name = "file"
    needs_bits = True

    path: str | None = option(None, "The NBF or TF file.", is_path=True)
    function: concept_files.Function | None = None

    def loaded(self) -> Self:
        if self.function is not None:
            return self
        if self.path is None:
            raise InputError("concept=file needs a file: set concept.path to an NBF or TF file.")
        return replace(self, function=concept_files.read(Path(self.path)))

    @property
    def parsed(self) -> concept_files.Function:
        function = self.loaded().function
        assert function is not None
        return function

    @property
    def monotone(self) -> bool:
        return bool((self.parsed.targets(1).weights >= 0).all())

    def states(self, dim: int) -> int:
        return self.parsed.states

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        return self.parsed.targets(len(trials))
