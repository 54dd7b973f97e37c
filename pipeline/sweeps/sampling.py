"""Settings drawn from the axes by a scrambled Sobol sequence."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pipeline.settings.axes import Axis, Branch, Interval

Point = dict[str, Any]


def sample(branches: Sequence[Branch], count: int, seed: int) -> Iterator[tuple[Branch, Point]]:
    """`count` distinct points, shared equally among the learners; one with fewer gives all that it has."""
    quotas: dict[int, int] = {}
    by_size = sorted(range(len(branches)), key=lambda position: branches[position].size)
    for taken, position in enumerate(by_size):
        fair = math.ceil((count - sum(quotas.values())) / (len(branches) - taken))
        quotas[position] = int(min(branches[position].size, fair))
    for position, branch in enumerate(branches):
        quota = quotas[position]
        points = branch.grid() if quota == branch.size else _sobol(branch, quota, (seed, position))
        yield from ((branch, point) for point in itertools.islice(points, quota))


def _sobol(branch: Branch, count: int, seed: tuple[int, int]) -> Iterator[Point]:
    from scipy.stats import qmc

    if count:
        sequence = qmc.Sobol(len(branch.axes), rng=np.random.default_rng(seed))
        seen = set()
        # Spare points make up for those that repeat on discrete axes.
        for fractions in sequence.random_base2(math.ceil(math.log2(count)) + 3):
            values = tuple(map(_value_at, branch.axes.values(), fractions.tolist()))
            if values not in seen:
                seen.add(values)
                yield dict(zip(branch.axes, values, strict=True))


def _value_at(axis: Axis, fraction: float) -> Any:
    return axis.at(fraction) if isinstance(axis, Interval) else axis[int(fraction * len(axis))]
