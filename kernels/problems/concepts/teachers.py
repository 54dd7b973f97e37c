"""Targets with a random direction: halfspaces, and the linear, logistic and softmax teachers."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernels.linalg import normalised
from kernels.options import option
from kernels.problems.concepts.base import Concept, Space
from kernels.problems.targets import Targets
from kernels.random import Key, normals


def _random_directions(
    space: Space, key: Key, trials: np.ndarray, *, length: float = 1, offset: float = 0, units: int = 1
) -> Targets:
    """Scores u·(x − mean) − offset, for uniformly random u of the given length."""
    directions = normals(key, trials, units * space.dim).reshape(len(trials), units, space.dim)
    weights = length * normalised(directions)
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
    default_data = "gaussian"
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
    default_data = "gaussian"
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
    default_data = "gaussian"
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
