"""True error on independent bits, from the joint law of a model's score and the target's state.

The law is a table with a row for each state and a column for each step of a grid of scores. Equal
irrelevant weights enter together, as a binomial, smallest first; then come the relevant ones, in the
target's order. The grid's step doubles when all remaining weights are multiples of the new step, which
changes no prediction, or when the table would overflow. What rounding drops is tracked as an interval,
so the result is a certain bracket. It is a single number for whole weights and for powers of two.
Tails that are cut off weigh about 1e-10.
"""

import numpy as np

from kernels.online.rows import add_shifted
from kernels.portable import (
    Array,
    absolute,
    inline,
    member,
    members,
    team,
    team_kernel,
    team_sum,
    team_sync,
    teams,
)
from kernels.problems.problem import density_of
from kernels.problems.stream import Stream

FINEST = 2.0**40  # the largest weight, in steps of the first grid
SMALLEST_TERM = 1e-11
BIN_COUNTS = (2048, 16_384, 131_072)  # tried in turn, until a bracket is narrow enough
RELATIVE_WIDTH = 0.1
GPU_SCRATCH_BYTES = 2**30

VALUE, REPEATS, LATER_BITS = 0, 1, 2  # the columns of the list of terms


@inline
def _floor(x: float) -> int:
    whole = np.int64(x)
    return whole - 1 if np.float64(whole) > x else whole


@inline
def _end_of_run(ascending: Array, inside: int, outside: int) -> int:
    """The last place, from `inside` towards `outside`, that holds the same value."""
    value = ascending[inside]
    while (inside - outside > 1) | (outside - inside > 1):
        middle = (inside + outside) >> 1
        same = ascending[middle] == value
        inside, outside = middle if same else inside, outside if same else middle
    return inside


@inline
def _list_terms(ascending: Array, relevant: Array, scale: float, terms: Array) -> int:
    """Lists the terms last first. LATER_BITS is the largest power of two that divides all up to there."""
    left, right, listed = 0, len(ascending) - 1, 0
    bits = np.int64(1) << 60
    while (listed < len(relevant)) | (left <= right):
        value, repeats = 0.0, 1
        if listed < len(relevant):
            value = relevant[len(relevant) - 1 - listed] * scale
        elif -ascending[left] > ascending[right]:
            value, repeats = ascending[left] * scale, _end_of_run(ascending, left, right + 1) + 1 - left
            left += repeats
        else:
            value, repeats = ascending[right] * scale, right + 1 - _end_of_run(ascending, right, left - 1)
            right -= repeats
        if (value != 0.0) | (listed < len(relevant)):
            bits |= np.int64(value) if np.float64(np.int64(value)) == value else 1
            if member() == 0:
                terms[listed, VALUE], terms[listed, REPEATS] = value, np.float64(repeats)
                terms[listed, LATER_BITS] = np.float64(bits & -bits)
            listed += 1
    team_sync()
    return listed


@inline
def _binomial(n: int, p: float, chances: Array) -> tuple[int, int, float]:
    """Writes the likely counts' relative chances. Returns the first, the last, and their scale."""
    mode, odds = min(np.int64(np.float64(n + 1) * p), n), p / (1.0 - p)
    first, last, total = mode, mode, 1.0
    team_sync()
    if member() == 0:
        chances[mode] = 1.0
    chance = 1.0
    while (last < n) & ((chance > SMALLEST_TERM) | (n == 1)):
        chance *= odds * np.float64(n - last) / np.float64(last + 1)
        last, total = last + 1, total + chance
        if member() == 0:
            chances[last] = chance
    chance = 1.0
    while (first > 0) & ((chance > SMALLEST_TERM) | (n == 1)):
        chance *= np.float64(first) / (odds * np.float64(n - first + 1))
        first, total = first - 1, total + chance
        if member() == 0:
            chances[first] = chance
    team_sync()
    return first, last, 1.0 / total


@inline
def _halve(source: Array, out: Array, lowest: int, highest: int, start: int, width: int, odd: int) -> int:
    """Adds neighbouring columns in pairs. The first stands alone if it is `odd`."""
    halved = (width + odd + 1) >> 1
    for state in range(lowest, highest + 1):
        for column in range(member(), halved, members()):
            place = 2 * column - odd
            left = source[state, start + max(place, 0)]
            right = source[state, start + min(place + 1, width - 1)]
            out[state, column] = (left if place >= 0 else 0.0) + (right if place + 1 < width else 0.0)
    team_sync()
    return halved


@inline
def _is_empty(table: Array, lowest: int, highest: int, column: int) -> bool:
    total = 0.0
    for state in range(lowest, highest + 1):
        total += table[state, column]
    return total < 0.1 * SMALLEST_TERM


@inline
def _moved(step: Array, bit: int, state: int, cut: int) -> int:
    return min(step[bit, 0] * state + step[bit, 1], cut)


@inline
def _mass(row: Array, start: int, first: int, stop: int, width: int) -> float:
    part = 0.0
    for column in range(max(first, 0) + member(), min(stop, width), members()):
        part += row[start + column]
    return team_sum(part)


@team_kernel
def convolve(
    lanes: int,
    irrelevant: Array,
    relevant: Array,
    offsets: Array,
    scales: Array,
    owners: Array,
    all_steps: Array,
    cuts: Array,
    first_state: int,
    density: float,
    tables: Array,
    all_terms: Array,
    all_chances: Array,
    out: Array,
) -> None:
    """`out` [n, 3]: the least error, its estimate and the greatest. A lane has one set of scratch arrays."""
    for lane in range(team(), lanes, teams()):
        pair, terms, chances = tables[lane], all_terms[lane], all_chances[lane]
        for item in range(lane, len(out), lanes):
            steps, cut, k = all_steps[owners[item]], cuts[owners[item]], relevant.shape[1]
            team_sync()
            listed = _list_terms(irrelevant[item], relevant[item], scales[item], terms)
            # A score is (origin + column)·step, plus a remainder from `low` to `high`, `mean` on average.
            step, origin = 1.0, _floor(offsets[item])
            low = offsets[item] - np.float64(origin)
            high, mean = low, low
            side, start, width = 0, 0, 1
            lowest = min(first_state, cut)
            highest = lowest
            if member() == 0:
                pair[0, lowest, 0] = 1.0
            for done in range(listed):
                term = listed - 1 - done
                value = terms[term, VALUE]
                first, last, share = _binomial(np.int64(terms[term, REPEATS]), density, chances)
                extent = absolute(value) * np.float64(last - first)
                while (np.float64(width + 2) + extent / step > np.float64(pair.shape[2])) | (
                    (low >= 0.0) & (high < step) & (terms[term, LATER_BITS] > step)
                ):
                    odd = origin & 1
                    if width == 1:
                        known = step * np.float64(odd)
                        low, mean, high = low + known, mean + known, high + known
                    else:
                        width = _halve(pair[side], pair[1 - side], lowest, highest, start, width, odd)
                        side, start, mean, high = 1 - side, 0, mean + 0.5 * step, high + step
                    origin, step = origin >> 1, 2.0 * step

                # The finest grid rounds down, so that tiny positive weights leave a tie on its side.
                stride, rounding = value / step, 0.5 if step > 1.0 else 0.0
                one_end = _floor(np.float64(first) * stride + rounding)
                other_end = _floor(np.float64(last) * stride + rounding)
                least = min(one_end, other_end)
                grown = width + max(one_end, other_end) - least
                new_lowest, new_highest = lowest, highest
                if term < k:
                    move = steps[k - 1 - term]
                    a, b = _moved(move, 0, lowest, cut), _moved(move, 0, highest, cut)
                    c, d = _moved(move, 1, lowest, cut), _moved(move, 1, highest, cut)
                    new_lowest, new_highest = min(min(a, b), min(c, d)), max(max(a, b), max(c, d))
                source, table = pair[side], pair[1 - side]
                for state in range(new_lowest, new_highest + 1):
                    for column in range(member(), grown, members()):
                        table[state, column] = 0.0
                least_rest, most_rest = 1.0, -1.0
                for count in range(first, last + 1):
                    shift = _floor(np.float64(count) * stride + rounding)
                    rest, chance = np.float64(count) * stride - np.float64(shift), share * chances[count]
                    least_rest, most_rest = min(least_rest, rest), max(most_rest, rest)
                    mean += chance * rest * step
                    for state in range(lowest, highest + 1):
                        target = state
                        if term < k:
                            target = _moved(steps[k - 1 - term], count, state, cut)
                        team_sync()
                        add_shifted(table[target], shift - least, source[state], start, chance, width)
                team_sync()
                low, high = low + least_rest * step, high + most_rest * step
                side, start, width, origin = 1 - side, 0, grown, origin + least
                lowest, highest = new_lowest, new_highest
                while _is_empty(table, lowest, highest, start) & (width > 1):
                    start, width, origin = start + 1, width - 1, origin + 1
                while _is_empty(table, lowest, highest, start + width - 1) & (width > 1):
                    width -= 1

            team_sync()
            maybe = -_floor(high / step) - origin  # the first columns that may, probably do, and do predict 1
            likely = -_floor(min(max(mean, low), high) / step) - origin
            surely = -_floor(low / step) - origin
            certain, probable, possible = 0.0, 0.0, 0.0
            for state in range(lowest, highest + 1):
                row = pair[side][state]
                below, above = (
                    _mass(row, start, maybe, likely, width),
                    _mass(row, start, likely, surely, width),
                )
                if state == cut:
                    certain += _mass(row, start, 0, maybe, width)
                else:
                    certain += _mass(row, start, surely, width, width)
                probable += below if state == cut else above
                possible += below + above
            if member() == 0:
                out[item, 0], out[item, 1], out[item, 2] = certain, certain + probable, certain + possible


def convolved_errors(stream: Stream, weights: Array, bias: Array, cut: float, epsilon: float) -> Array:
    """[3, T, n]: the least, the estimated and the greatest error of `weights` [T, n, d] and `bias` [T, n]."""
    xp = stream.backend.xp
    is_new = xp.ones(bias.shape, bool)  # a model often outlasts several sizes
    is_new[:, 1:] = (weights[:, 1:] != weights[:, :-1]).any(axis=2) | (bias[:, 1:] != bias[:, :-1])
    owners, places = xp.nonzero(is_new)
    irrelevant, bias = weights[owners, places], bias[owners, places]
    chosen = xp.arange(len(owners))[:, None], stream.programs[0][owners]
    relevant = irrelevant[chosen]
    irrelevant[chosen] = 0
    irrelevant.sort(axis=1)
    largest = xp.abs(xp.concatenate([irrelevant[:, :1], irrelevant[:, -1:], relevant], axis=1)).max(axis=1)
    scales = xp.ldexp(FINEST, -xp.frexp(xp.maximum(largest, 1e-100))[1])
    offsets = xp.clip((bias - cut) * scales, -2 * FINEST * stream.dim, 2 * FINEST * stream.dim)
    if 0 < cut < 1e-20:  # such a cut is lost in the sum; it stands for "ties predict 0"
        offsets = xp.clip(bias * scales, -2 * FINEST * stream.dim, 2 * FINEST * stream.dim) - 1024
    models = irrelevant, relevant, offsets, scales, xp.ascontiguousarray(owners)
    errors = _brackets(stream, models, BIN_COUNTS[0])
    for bins in BIN_COUNTS[1:]:
        loose = xp.nonzero(errors[:, 2] - errors[:, 0] > RELATIVE_WIDTH * xp.maximum(errors[:, 1], epsilon))[
            0
        ]
        if len(loose):
            errors[loose] = _brackets(stream, tuple(array[loose] for array in models), bins)
    return xp.minimum(errors, 1).T[:, xp.cumsum(is_new.reshape(-1)) - 1].reshape(3, *is_new.shape)


def _brackets(stream: Stream, models: tuple[Array, ...], bins: int) -> Array:
    xp, count = stream.backend.xp, len(models[0])
    assert stream.targets is not None and stream.targets.programs is not None
    table_shape = (2, int(stream.targets.programs.cut.max()) + 1, bins)
    terms = stream.dim + models[1].shape[1]
    lane_bytes = 8 * (int(np.prod(table_shape)) + 4 * terms)
    lanes = 1 if stream.backend.kind == "cpu" else max(1, min(count, GPU_SCRATCH_BYTES // lane_bytes))
    scratch = xp.empty((lanes, *table_shape)), xp.empty((lanes, terms, 3)), xp.empty((lanes, stream.dim + 1))
    density, out = density_of(stream.distribution, stream.concept), xp.empty((count, 3))
    stream.backend.bind(convolve, real=np.float64)(
        lanes, *models, *stream.programs[1:], density, *scratch, out
    )
    return out
