"""True error by going through examples: all of a data set or a small cube, or a test set for each trial."""

import math
from collections.abc import Iterator

import numpy as np

from kernels.learners.base import Learner
from kernels.portable import Array, inline, member, members, team, team_kernel, team_sum, teams
from kernels.problems.distributions import Rows
from kernels.problems.problem import density_of
from kernels.problems.stream import MOST_ROWS, Stream
from kernels.rules.losses import squared_loss

TEST_ERRORS = 1000  # a test set has this many errors at ε, so it measures ε to 3% (one deviation)
MAX_TEST_ROWS = 10_000_000
CELLS = {"cpu": 2**19, "cuda": 2**27}  # of scores and inputs at a time
LEAST_ROWS = 128

Examples = tuple[Array, Array, Array]  # X [rows, d] or [T, rows, d], y [1 or T, rows], and each row's mass


@inline
def wrong_side(scores: Array, bias: Array, row: int, label: float, cut: float) -> float:
    return 1.0 if (scores[0, row] + bias[0] >= cut) != (label == 1.0) else 0.0


@inline
def wrong_class(scores: Array, bias: Array, row: int, label: float, cut: float) -> float:
    return 1.0 if scores[1, row] != label else 0.0


@inline
def _choose_classes(scores: Array, bias: Array) -> None:
    """Leaves each example's best score in the first row and its class in the second."""
    top, guess = scores[0], scores[1]
    for row in range(member(), len(top), members()):
        first, second = top[row] + bias[0], guess[row] + bias[1]
        top[row], guess[row] = max(first, second), 1.0 if second > first else 0.0
    for unit in range(2, len(scores)):
        for row in range(member(), len(top), members()):
            score = scores[unit, row] + bias[unit]
            top[row], guess[row] = max(top[row], score), np.float64(unit) if score > top[row] else guess[row]


@inline
def squared_gap(scores: Array, bias: Array, row: int, label: float, cut: float) -> float:
    return squared_loss(scores[0, row] + bias[0], label)


miss = wrong_side  # each variant binds one of the three


@team_kernel
def add_misses(
    count: int, scores: Array, bias: Array, y: Array, mass: Array, cut: float, sums: Array
) -> None:
    """Adds each model's weighted misses and their squares to `sums`. Models are in order of trial."""
    per_label_row = count // len(y)
    for model in range(team(), count, teams()):
        own, own_bias, labels = scores[model], bias[model], y[model // per_label_row]
        if len(own) > 1:
            _choose_classes(own, own_bias)
        total, squares = 0.0, 0.0
        for row in range(member(), len(mass), members()):
            missed = miss(own, own_bias, row, labels[row], cut)
            total += mass[row] * missed
            squares += mass[row] * missed * missed
        total, squares = team_sum(total), team_sum(squares)
        if member() == 0:
            sums[model, 0] += total
            sums[model, 1] += squares


def test_rows(epsilon: float) -> int:
    return min(math.ceil(TEST_ERRORS / min(epsilon, 0.25)), MAX_TEST_ROWS)


def enumerated_errors(stream: Stream, learner: Learner, weights: Array, bias: Array) -> Array:
    """The exact errors [T, n] of `weights` [T, n, units, d], over every input there is."""
    population = _data_set if isinstance(stream.distribution, Rows) else _cube
    return _miss_moments(stream, learner, weights, bias, population(stream, _rows_at_once(stream, bias)))[0]


def tested_errors(
    stream: Stream, learner: Learner, weights: Array, bias: Array, epsilon: float, level: float
) -> np.ndarray:
    """[3, T, n] on the host: a lower bound, the test error and an upper bound, each one-sided at `level`.

    The bounds are Clopper and Pearson's for classes, and the normal approximation's for a number.
    """
    from scipy.special import betaincinv, ndtri

    rows = test_rows(epsilon)
    examples = _test_set(stream.as_test_set(), rows, _rows_at_once(stream, bias))
    mean, square = stream.backend.to_host(_miss_moments(stream, learner, weights, bias, examples)) / rows
    if stream.task.classes == 0:
        with np.errstate(over="ignore", invalid="ignore"):
            reach = -ndtri(level) * np.sqrt(np.fmax(square - mean**2, 0) / rows)
        return np.array([np.maximum(mean - reach, 0), mean, mean + reach])
    wrong, places = np.unique(np.rint(mean * rows), return_inverse=True)
    low = np.where(wrong > 0, betaincinv(np.maximum(wrong, 1), rows - wrong + 1, level), 0)
    high = np.where(wrong < rows, betaincinv(wrong + 1, np.maximum(rows - wrong, 1), 1 - level), 1)
    return np.array([low[places], mean, high[places]])


def _rows_at_once(stream: Stream, bias: Array) -> int:
    rows = CELLS[stream.backend.kind] // (bias.size + stream.count * stream.dim)
    return min(max(rows, min(LEAST_ROWS, 16 * rows), 1), MOST_ROWS[stream.backend.kind])


def _miss_moments(
    stream: Stream, learner: Learner, weights: Array, bias: Array, blocks: Iterator[Examples]
) -> Array:
    xp, (trials, each, units) = stream.backend.xp, bias.shape
    names = {"miss": wrong_class if units > 1 else wrong_side}
    if stream.task.classes == 0:
        names = learner.rules() | {"miss": squared_gap}
    add = stream.backend.bind(add_misses, real=np.float64, **names)
    weights, bias = xp.ascontiguousarray(weights), xp.ascontiguousarray(bias).reshape(-1, units)
    sums = xp.zeros((trials * each, 2))
    space = xp.empty(bias.size * _rows_at_once(stream, bias))
    for X, y, mass in blocks:
        rows = weights.reshape(*X.shape[:-2], -1, stream.dim)
        scores = space[: bias.size * len(mass)].reshape(*rows.shape[:-1], -1)
        xp.matmul(rows, X.swapaxes(-1, -2), out=scores)
        add(len(sums), scores.reshape(len(sums), units, -1), bias, y, mass, float(learner.cut), sums)
    return sums.T.reshape(2, trials, each)


def _data_set(stream: Stream, step: int) -> Iterator[Examples]:
    assert isinstance(stream.distribution, Rows)
    X, y = stream.distribution.on(stream.backend)
    masses = stream.backend.xp.asarray(stream.distribution.masses)
    for first in range(0, len(y), step):
        labels = y[None, first : first + step].copy()
        yield X[first : first + step], labels, masses[first : first + step]


def _cube(stream: Stream, step: int) -> Iterator[Examples]:
    xp, density, labeller = (
        stream.backend.xp,
        density_of(stream.distribution, stream.concept),
        stream.as_test_set(),
    )
    assert density is not None
    for first in range(0, 2**stream.dim, step):
        corners = xp.arange(first, min(first + step, 2**stream.dim))
        X = ((corners[:, None] >> xp.arange(stream.dim)) & 1).astype(np.float64)
        words = xp.tile(corners.astype(np.uint64), (stream.count, 1))[:, :, None]
        block = labeller.labelled(xp.ascontiguousarray(words))
        ones = X.sum(axis=1)
        yield X, block.y, density**ones * (1 - density) ** (stream.dim - ones)


def _test_set(stream: Stream, rows: int, step: int) -> Iterator[Examples]:
    xp = stream.backend.xp
    for first in range(0, rows, step):
        block = stream.draw(first, min(step, rows - first))
        yield block.X, block.y, xp.ones(block.y.shape[1])
