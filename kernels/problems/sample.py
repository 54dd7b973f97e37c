"""One trial's examples as plain arrays, for a sweep or a trace."""

from typing import NamedTuple

import numpy as np

from kernels.backends.base import Backend
from kernels.backends.cpu import CPU
from kernels.problems.concepts import Concept, Parity
from kernels.problems.distributions import Source
from kernels.problems.problem import check_problem
from kernels.problems.stream import Stream


class Target(NamedTuple):
    """The clean target's scores are weights·x + bias."""

    weights: np.ndarray  # [units, d]
    bias: np.ndarray  # [units]


class Sample(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    classes: int
    target: Target | None  # None for a parity or a data set


def draw_sample(
    distribution: Source,
    concept: Concept | None,
    seed: int,
    rows: int,
    trial: int = 0,
    backend: Backend = CPU,
    stream: int = 0,
) -> Sample:
    """The first `rows` examples of one trial, in float64."""
    concept = concept and concept.loaded()
    check_problem(distribution, concept)
    trials = range(trial, trial + 1)
    source = Stream(distribution, concept, trials, seed=seed, stream=stream, real=np.float64, backend=backend)
    block = source.draw(0, rows)
    target = None
    if source.targets is not None and not isinstance(concept, Parity):
        target = Target(source.targets.weights[0], source.targets.bias[0])
    X, y = (backend.to_host(array[0]) for array in (block.X, block.y))
    return Sample(X, y, source.task.classes, target)
