"""True error by going through examples: all of a data set or a small cube, or a test set for each trial."""

import math
from collections.abc import Iterator

import numpy as np

from kernels.binomial import clopper_pearson
from kernels.lanes import aligned
from kernels.learners.base import Learner
from kernels.portable import Array, inline, member, members, team, team_kernel, team_sum, teams
from kernels.problems.distributions import Rows
from kernels.problems.problem import density_of
from kernels.problems.stream import MOST_ROWS, Block, Stream
from kernels.rules.losses import squared_loss
from kernels.trials import tabulated
from kernels.trials.tabulated import wrong_side

TEST_ERRORS = 1000  # a test set has this many errors at ε, so it measures ε to 3% (one deviation)
MAX_TEST_ROWS = 10_000_000
CELLS = {"cpu": 2**19, "cuda": 2**27}  # of scores and inputs at a time
LEAST_ROWS = 128

Examples = Iterator[tuple[Block, Array]]  # with each row's mass; a data set's block serves every trial

miss = wrong_side  # each variant binds one of the three


@inline
def wrong_class(guess: float, label: float, cut: float) -> float:
    return 1.0 if guess != label else 0.0


@inline
def squared_gap(score: float, label: float, cut: float) -> float:
    return squared_loss(score, label)


@inline
def _choose_classes(scores: Array, bias: Array) -> None:
    """Leaves each example's class in the first row, and its best score in the second."""
    guess, top, first_bias, second_bias = scores[0], scores[1], bias[0], bias[1]
    for row in range(member(), len(top), members()):
        first, second = guess[np.uint64(row)] + first_bias, top[np.uint64(row)] + second_bias
        guess[np.uint64(row)] = 1.0 if second > first else 0.0
        top[np.uint64(row)] = second if second > first else first
    for unit in range(2, len(scores)):
        own, own_bias = scores[unit], bias[unit]
        for row in range(member(), len(top), members()):
            score, best, chosen = own[np.uint64(row)] + own_bias, top[np.uint64(row)], guess[np.uint64(row)]
            guess[np.uint64(row)] = np.float64(unit) if score > best else chosen
            top[np.uint64(row)] = score if score > best else best


@team_kernel
def add_misses(
    count: int, scores: Array, bias: Array, y: Array, mass: Array, cut: float, sums: Array
) -> None:
    """Adds each model's weighted misses and their squares to `sums`. Models are in order of trial."""
    per_label_row = count // len(y)
    for model in range(team(), count, teams()):
        own, labels, shift = scores[model], y[model // per_label_row], bias[model, 0]
        if len(own) > 1:
            _choose_classes(own, bias[model])
            shift = 0.0
        total, squares = 0.0, 0.0
        for row in range(member(), len(mass), members()):
            missed = miss(own[0, row] + shift, labels[row], cut)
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
    from scipy.special import ndtri

    rows = test_rows(epsilon)
    examples = _test_set(stream.as_test_set(), rows, _rows_at_once(stream, bias))
    mean, square = stream.backend.to_host(_miss_moments(stream, learner, weights, bias, examples)) / rows
    if stream.task.classes == 0:
        with np.errstate(over="ignore", invalid="ignore"):
            reach = -ndtri(level) * np.sqrt(np.fmax(square - mean**2, 0) / rows)
        return np.array([np.maximum(mean - reach, 0), mean, mean + reach])
    wrong, places = np.unique(np.rint(mean * rows), return_inverse=True)
    low, high = clopper_pearson(wrong, rows - wrong, level)
    return np.array([low[places], mean, high[places]])


def _is_tabulated(stream: Stream) -> bool:
    return stream.has_bits and stream.task.classes == 2 and stream.dim <= tabulated.MAX_DIM


def _rows_at_once(stream: Stream, bias: Array) -> int:
    cells = 4 + stream.dim // 32 if _is_tabulated(stream) else bias[0].size + stream.dim
    rows = CELLS[stream.backend.kind] // (stream.count * cells)
    return min(rows - rows % LEAST_ROWS or min(LEAST_ROWS, max(16 * rows, 1)), MOST_ROWS[stream.backend.kind])


def _miss_moments(stream: Stream, learner: Learner, weights: Array, bias: Array, examples: Examples) -> Array:
    """[2, T, n]: the weighted sums of the misses and of their squares."""
    xp, (trials, each, units), cut = stream.backend.xp, bias.shape, float(learner.cut)
    if _is_tabulated(stream):
        sums = tabulated.tabulated_misses(stream.backend, weights[:, :, 0], bias[:, :, 0], cut, examples)
        return xp.stack([sums, sums])
    names = {"miss": wrong_class if units > 1 else wrong_side}
    if stream.task.classes == 0:
        names = learner.rules() | {"miss": squared_gap}
    add = stream.backend.bind(add_misses, real=np.float64, **names)
    sums = xp.zeros((trials * each, 2))
    space = aligned(xp, (bias.size * _rows_at_once(stream, bias),), np.float64)
    weights, bias = xp.ascontiguousarray(weights), xp.ascontiguousarray(bias).reshape(-1, units)
    for block, mass in examples:
        rows = weights.reshape(len(block.X), -1, stream.dim)
        scores = space[: bias.size * len(mass)].reshape(*rows.shape[:-1], -1)
        xp.matmul(rows, block.X.swapaxes(1, 2), out=scores)
        add(len(sums), scores.reshape(len(sums), units, -1), bias, block.y, mass, cut, sums)
    return sums.T.reshape(2, trials, each)


def _data_set(stream: Stream, step: int) -> Examples:
    assert isinstance(stream.distribution, Rows)
    X, y = stream.distribution.on(stream.backend)
    masses = stream.backend.xp.asarray(stream.distribution.masses)
    for first in range(0, len(y), step):
        rows = slice(first, first + step)
        yield Block(stream, y[None, rows].copy(), floats=X[None, rows]), masses[rows]


def _cube(stream: Stream, step: int) -> Examples:
    xp, labeller = stream.backend.xp, stream.as_test_set()
    density = density_of(stream.distribution, stream.concept)
    assert density is not None
    for first in range(0, 2**stream.dim, step):
        corners = xp.arange(first, min(first + step, 2**stream.dim))
        X = ((corners[:, None] >> xp.arange(stream.dim)) & 1).astype(np.float64)
        words = xp.tile(corners.astype(np.uint64), (stream.count, 1))[:, :, None]
        block = labeller.labelled(xp.ascontiguousarray(words))
        block.floats, ones = X[None], X.sum(axis=1)
        yield block, density**ones * (1 - density) ** (stream.dim - ones)


def _test_set(stream: Stream, rows: int, step: int) -> Examples:
    xp = stream.backend.xp
    for first in range(0, rows, step):
        block = stream.draw(first, min(step, rows - first))
        yield block, xp.ones(block.y.shape[1])
