"""Kernels that draw a block of inputs for each of `trials` consecutive trials."""

import numpy as np

from kernels.online.rows import assign, bit_at, dot
from kernels.portable import (
    Array,
    Real,
    absolute,
    inline,
    kernel,
    member,
    members,
    real,
    sqrt,
    team,
    team_kernel,
    team_sync,
    teams,
    thread,
    threads,
)
from kernels.random import Word, normal_pair, philox, uniform

ON_SPHERE = False
WITH_MARGIN = False
EAGER_DRAWS = 6  # they settle all but one bit in 4,096


@team_kernel
def draw_normals(trials: int, out: Array, first_trial: int, first_quad: int, key0: Word, key1: Word) -> None:
    """A trial's normals are one sequence, four to a counter, which is cut into rows. `out` is [T, n]."""
    for t in range(team(), trials, teams()):
        for quad in range(member(), out.shape[1] >> 2, members()):
            a, b, c, d = philox(
                np.uint64(first_quad + quad), np.uint64(first_trial + t), np.uint64(0), key0, key1
            )
            out[t, 4 * quad], out[t, 4 * quad + 1] = normal_pair(a, b)
            out[t, 4 * quad + 2], out[t, 4 * quad + 3] = normal_pair(c, d)


@inline
def _redraw(x: Array, dim: int, example: int, trial: int, attempt: int, key0: Word, key1: Word) -> None:
    quads = (dim + 3) >> 2
    team_sync()
    for quad in range(member(), quads, members()):
        a, b, c, d = philox(
            np.uint64(example * quads + quad), np.uint64(trial), np.uint64(attempt), key0, key1
        )
        first, second = normal_pair(a, b)
        third, fourth = normal_pair(c, d)
        for j in range(4 * quad, min(4 * quad + 4, dim)):
            place = j & 3
            x[j] = first if place == 0 else second if place == 1 else third if place == 2 else fourth
    team_sync()


@inline
def _shrinkage(x: Array, dim: int) -> Real:
    factor = real(1)
    if ON_SPHERE:
        factor = real(1) / sqrt(dot(x, x, dim))
    return factor


@team_kernel
def score_rows(
    trials: int,
    X: Array,
    weights: Array,
    bias: Array,
    scores: Array,
    margin: Real,
    first_trial: int,
    first_example: int,
    key0: Word,
    key1: Word,
) -> None:
    """The targets' `scores` [T, rows, units]. Rows are normalised, and drawn again if inside the margin."""
    dim = X.shape[2]
    for t in range(team(), trials, teams()):
        target = weights[t]
        for row in range(X.shape[1]):
            x = X[t][row]
            factor = _shrinkage(x, dim)
            if WITH_MARGIN:
                attempt = 0
                while absolute(factor * dot(x, target[0], dim) + bias[t, 0]) < margin:
                    attempt += 1
                    _redraw(x, dim, first_example + row, first_trial + t, attempt, key0, key1)
                    factor = _shrinkage(x, dim)
            for unit in range(scores.shape[2]):
                score = factor * dot(x, target[unit], dim) + bias[t, unit]
                if member() == 0:
                    scores[t, row, unit] = score
            if ON_SPHERE:
                assign(x, x, factor, dim)


@inline
def _compare_two_digits(
    ones: Word, unsettled: Word, digits: Word, draw: int, position: Word, trial: Word, key0: Word, key1: Word
) -> tuple[Word, Word]:
    """Each of 64 uniform numbers meets two more binary digits of the density. Those below it are 1s."""
    a, b, c, d = philox(position, trial, np.uint64(draw), key0, key1)
    nothing = np.uint64(0)
    pair = digits >> np.uint64(62 - 2 * draw)
    first = ~nothing if (pair & np.uint64(2)) != nothing else nothing
    second = ~nothing if (pair & np.uint64(1)) != nothing else nothing
    differs = (a << np.uint64(32)) | b
    ones = ones | (unsettled & differs & first)
    unsettled = unsettled & ~differs
    differs = (c << np.uint64(32)) | d
    return ones | (unsettled & differs & second), unsettled & ~differs


@team_kernel
def draw_bits(
    trials: int,
    out: Array,
    unsettled: Array,
    every_bit: Array,
    digits: Word,
    draws: int,
    first_trial: int,
    first_word: int,
    key0: Word,
    key1: Word,
) -> None:
    """Bits that are 1 with probability digits/2⁶⁴, whose last 1 is reached after `draws` pairs of digits.

    `out` and the scratch `unsettled` are [T, words]. `every_bit` [words] marks the bits in use.
    """
    words = out.shape[1]
    for t in range(team(), trials, teams()):
        trial = np.uint64(first_trial + t)
        for word in range(member(), words, members()):
            out[t, word] = np.uint64(0)
            unsettled[t, word] = every_bit[word]
        for draw in range(min(draws, EAGER_DRAWS)):
            for word in range(member(), words, members()):
                out[t, word], unsettled[t, word] = _compare_two_digits(
                    out[t, word],
                    unsettled[t, word],
                    digits,
                    draw,
                    np.uint64(first_word + word),
                    trial,
                    key0,
                    key1,
                )
        if draws > EAGER_DRAWS:
            for word in range(member(), words, members()):
                late = EAGER_DRAWS
                while (unsettled[t, word] != np.uint64(0)) & (late < draws):
                    out[t, word], unsettled[t, word] = _compare_two_digits(
                        out[t, word],
                        unsettled[t, word],
                        digits,
                        late,
                        np.uint64(first_word + word),
                        trial,
                        key0,
                        key1,
                    )
                    late += 1


@team_kernel
def unpack_bits(rows: int, words: Array, out: Array) -> None:
    """`words` [rows, words] as the zeros and ones of `out` [rows, d]."""
    for row in range(team(), rows, teams()):
        for w in range(words.shape[1]):
            word = words[row, w]
            for j in range(member(), min(64, out.shape[1] - 64 * w), members()):
                out[row, 64 * w + j] = real(np.int32((word >> np.uint64(j)) & np.uint64(1)))


@team_kernel
def run_programs(
    trials: int, words: Array, inputs: Array, steps: Array, cut: Array, start: int, scores: Array
) -> None:
    """`scores` [T, rows, 1] of Boolean targets: 1 or −1."""
    for t in range(team(), trials, teams()):
        for row in range(member(), words.shape[1], members()):
            state = start
            for i in range(inputs.shape[1]):
                bit = bit_at(words[t][row], inputs[t, i])
                state = steps[t, i, bit, 0] * state + steps[t, i, bit, 1]
            scores[t, row, 0] = real(1) if state >= cut[t] else real(-1)


@kernel
def draw_indices(
    count: int, out: Array, population: int, first_trial: int, first_example: int, key0: Word, key1: Word
) -> None:
    """`out` [T, rows]: which row of a data set each example is."""
    for item in range(thread(), count, threads()):
        t = item // out.shape[1]
        row = item - t * out.shape[1]
        a, b, _c, _d = philox(
            np.uint64(first_example + row), np.uint64(first_trial + t), np.uint64(0), key0, key1
        )
        out[t, row] = min(np.int64(uniform(a, b) * np.float64(population)), population - 1)
