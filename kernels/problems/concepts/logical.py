"""Functions of k of the bits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernels.errors import InputError
from kernels.options import option
from kernels.problems.concepts.base import Concept, Space
from kernels.problems.distributions import MAX_DIM
from kernels.problems.targets import Targets, nested_formulas, parities, weighted_votes
from kernels.random import Key, uniforms


@dataclass(frozen=True, kw_only=True)
class Logical(Concept):
    """A function of k of the bits."""

    default_data = "boolean"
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
