"""Kernels that draw a block of inputs for each of `trials` consecutive trials."""

import numpy as np

from kernels.online.rows import assign, bit_at, dot, sum_where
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

# A variant rebinds these.
ON_SPHERE = False
WITH_MARGIN = False

COUNTERS = 32
TILE_BITS = 8  # a tile holds 8·COUNTERS normals
COMBS = 4
EAGER_DRAWS = 6  # they settle all but one bit in 4,096


@inline
def _put_pair(out: Array, start: int, stop: int, place: int, word: Word) -> None:
    """Those of the word's two normals that fall inside. Unsigned numbers need one comparison for that."""
    first, second = normal_pair(word)
    if np.uint64(place - start) < np.uint64(stop - start):
        out[np.uint64(place)] = first
    if np.uint64(place + COUNTERS - start) < np.uint64(stop - start):
        out[np.uint64(place + COUNTERS)] = second


@inline
def _fill(out: Array, start: int, stop: int, first: int, trial: int, key0: Word, key1: Word) -> None:
    """Part of `out`, which is a trial's normals from `first`. A counter gives eight, spread over a tile."""
    for tile in range((first + start) >> TILE_BITS, ((first + stop - 1) >> TILE_BITS) + 1):
        for counter in range(member(), COUNTERS, members()):
            a, b, c, d = philox(
                np.uint64(tile * COUNTERS + counter), np.uint64(trial), np.uint64(0), key0, key1
            )
            place = (tile << TILE_BITS) + counter - first
            _put_pair(out, start, stop, place, a)
            _put_pair(out, start, stop, place + 2 * COUNTERS, b)
            _put_pair(out, start, stop, place + 4 * COUNTERS, c)
            _put_pair(out, start, stop, place + 6 * COUNTERS, d)


@inline
def _redraw(x: Array, example: int, trial: int, attempt: int, key0: Word, key1: Word) -> None:
    """Another row for one example, at a counter for each pair of pairs."""
    counters = (len(x) + 3) >> 2
    team_sync()
    for counter in range(member(), counters, members()):
        position = np.uint64(example * counters + counter)
        a, b, _c, _d = philox(position, np.uint64(trial), np.uint64(attempt), key0, key1)
        for half in range(2):
            first, second = normal_pair(a if half == 0 else b)
            place = 4 * counter + 2 * half
            if place < len(x):
                x[place] = first
            if place + 1 < len(x):
                x[place + 1] = second
    team_sync()


@inline
def to_unit_length(squares: Real) -> Real:
    return real(1) / sqrt(squares + real(1e-35))


@inline
def _shrinkage(x: Array, dim: int) -> Real:
    factor = real(1)
    if ON_SPHERE:
        factor = to_unit_length(dot(x, x, dim))
    return factor


@team_kernel
def draw_rows(
    count: int,
    slab: int,
    X: Array,
    flat: Array,
    weights: Array,
    bias: Array,
    scores: Array,
    margin: Real,
    first_trial: int,
    first_example: int,
    key0: Word,
    key1: Word,
) -> None:
    """Draws X, and its targets' `scores` [T, rows, units], for `slab` rows of one trial an item.

    Rows are cut from the trial's sequence of normals, in `flat`, which is X as [T, n]. They are
    normalised ON_SPHERE, and drawn again if inside the margin.
    """
    dim, slabs = X.shape[2], count // len(X)
    for item in range(team(), count, teams()):
        t = item // slabs
        start = (item - t * slabs) * slab
        stop = min(start + slab, X.shape[1])
        target, rows, row_scores, offsets = weights[t], X[t], scores[t], bias[t]
        _fill(flat[t], start * dim, stop * dim, first_example * dim, first_trial + t, key0, key1)
        team_sync()
        for comb in range(COMBS):  # a CPU would stall on the row next to the one that it just wrote
            for row in range(start + comb, stop, COMBS):
                x = rows[row]
                factor = _shrinkage(x, dim)
                if WITH_MARGIN:
                    attempt = 0
                    while absolute(factor * dot(x, target[0], dim) + offsets[0]) < margin:
                        attempt += 1
                        _redraw(x, first_example + row, first_trial + t, attempt, key0, key1)
                        factor = _shrinkage(x, dim)
                for unit in range(scores.shape[2]):
                    score = factor * dot(x, target[unit], dim) + offsets[unit]
                    if member() == 0:
                        row_scores[row, unit] = score
                if ON_SPHERE:
                    assign(x, x, factor, dim)
                    if (dim == 1) & (member() == 0):  # exactly, or rounding would decide a learner's ties
                        x[0] = real(1) if x[0] > real(0) else real(-1)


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
        trial, ones, open_bits = np.uint64(first_trial + t), out[t], unsettled[t]
        for word in range(member(), words, members()):
            ones[word], open_bits[word] = np.uint64(0), every_bit[word]
        for draw in range(0, min(draws, EAGER_DRAWS), 2):  # two at a time keep a CPU's multipliers busy
            for word in range(member(), words, members()):
                place = np.uint64(first_word + word)
                a, b = _compare_two_digits(
                    ones[word], open_bits[word], digits, draw, place, trial, key0, key1
                )
                if draws > 1:  # not for fair bits
                    a, b = _compare_two_digits(a, b, digits, draw + 1, place, trial, key0, key1)
                ones[word], open_bits[word] = a, b
        if draws > EAGER_DRAWS:
            for word in range(member(), words, members()):
                if open_bits[word] != np.uint64(0):
                    a, b, late = ones[word], open_bits[word], EAGER_DRAWS
                    while (b != np.uint64(0)) & (late < draws):
                        place = np.uint64(first_word + word)
                        a, b = _compare_two_digits(a, b, digits, late, place, trial, key0, key1)
                        late += 1
                    ones[word] = a


@team_kernel
def unpack_bits(rows: int, words: Array, out: Array) -> None:
    """`words` [rows, words] as the zeros and ones of `out` [rows, d]."""
    for row in range(team(), rows, teams()):
        for w in range(words.shape[1]):
            word = words[row, w]
            for j in range(member(), min(64, out.shape[1] - 64 * w), members()):
                out[row, 64 * w + j] = real(np.int32((word >> np.uint64(j)) & np.uint64(1)))


@team_kernel
def score_bits(trials: int, words: Array, dim: int, weights: Array, bias: Array, scores: Array) -> None:
    """`scores` [T, rows, units] of linear targets, whose float64 `weights` are padded to whole words."""
    for t in range(team(), trials, teams()):
        for unit in range(scores.shape[2]):
            rows, target = words[t], weights[t][unit]
            for row in range(len(rows)):
                score = sum_where(target, rows[row], dim) + bias[t, unit]
                if member() == 0:
                    scores[t, row, unit] = score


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
