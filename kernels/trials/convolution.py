"""True error on independent bits, from the joint law of a model's score and the target's state.

The law is a table with a row for each state and a column for each step of a grid of scores. Equal
irrelevant weights enter together, as a binomial, smallest first; then come the relevant ones, in the
target's order. The grid's step doubles when all remaining weights are multiples of the new step, which
changes no prediction, or when the table would overflow. What rounding drops is tracked as an interval,
so the result is a certain bracket. It is a single number for whole weights and for powers of two.
Tails that are cut off weigh about 1e-10.
"""

import numpy as np

from kernels.lanes import aligned
from kernels.online.rows import add_shifted
from kernels.portable import (
    Array,
    Index,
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
from kernels.trials.terms import (
    LATER_BITS,
    REPEATS,
    SMALLEST_TERM,
    VALUE,
    binomial,
    list_terms,
    scale_of,
    whole_keys,
)

BIN_COUNTS = (2048, 16_384, 131_072)  # tried in turn, until a bracket is narrow enough
RELATIVE_WIDTH = 0.1
ROW_SKEW = 72  # rows a power of two apart would compete for the same lines of a CPU's cache
GPU_SCRATCH_BYTES = 2**30


@inline
def _floor(x: float) -> Index:
    whole = np.int64(x)
    return whole - 1 if np.float64(whole) > x else whole


@inline
def _halve(source: Array, out: Array, lowest: int, highest: int, start: int, width: int, odd: int) -> int:
    """Adds neighbouring columns in pairs. The first stands alone if it is `odd`."""
    pairs, halved = (width - odd) >> 1, (width + odd + 1) >> 1
    for state in range(lowest, highest + 1):
        row, sums = source[state], out[state]
        if member() == 0:  # either end may stand alone; if not, its pair overwrites it
            sums[0], sums[halved - 1] = row[start], row[start + width - 1]
        team_sync()
        for pair in range(member(), pairs, members()):
            left = np.uint64(start + odd + 2 * pair)
            sums[np.uint64(odd + pair)] = row[left] + row[left + np.uint64(1)]
    team_sync()
    return halved


@inline
def _is_empty(table: Array, lowest: int, highest: int, column: int) -> bool:
    total = 0.0
    for state in range(lowest, highest + 1):
        total += table[state, column]
    return total < 0.1 * SMALLEST_TERM


@inline
def _moved(steps: Array, read: int, bit: int, state: int, hopeless: int, cut: int) -> int:
    """The state after the target's input number `read`, which is negative for an irrelevant one.

    States from the cut up are all alike, and so are those too low to reach it any more.
    """
    if read >= 0:
        state = min(max(steps[read, bit, 0] * state + steps[read, bit, 1], hopeless), cut)
    return state


@inline
def _usual_origin(steps: Array, read: int, bit: int, state: int, lowest: int, highest: int) -> int:
    """A guess at a state that `bit` moves to this one. For most states it is the only one."""
    if read >= 0:
        state = min(max(state - steps[read, bit, 1], lowest), highest)
    return state


@inline
def _mix(out: Array, a: Array, b: Array, start: int, width: int, gap: int, of_a: float, of_b: float) -> None:
    """out = of_a·a + of_b·(b moved `gap` columns on), in a single pass."""
    for column in range(member(), width + gap, members()):
        here = a[np.uint64(start + column)] if column < width else 0.0
        there = b[np.uint64(start + column - gap)] if column >= gap else 0.0
        out[np.uint64(column)] = of_a * here + of_b * there


@inline
def _mass(row: Array, start: int, first: int, stop: int, width: int) -> float:
    part = 0.0
    for column in range(max(first, 0) + member(), min(stop, width), members()):
        part += row[start + column]
    return team_sum(part)


@team_kernel
def convolve(
    lanes: int,
    items: Array,
    weights: Array,
    offsets: Array,
    nudge: float,
    all_inputs: Array,
    all_steps: Array,
    cuts: Array,
    first_state: int,
    density: float,
    tables: Array,
    all_keys: Array,
    all_terms: Array,
    all_chances: Array,
    out: Array,
) -> None:
    """`out` [models, 3]: the least error, its estimate and the greatest, for the models that `items` names.

    Models are in order of trial. A lane has one set of scratch arrays.
    """
    for lane in range(team(), lanes, teams()):
        pair, keys, terms, chances = tables[lane], all_keys[lane], all_terms[lane], all_chances[lane]
        for place in range(lane, len(items), lanes):
            item = items[place]
            trial = item // (len(weights) // len(cuts))
            steps, cut, k = all_steps[trial], cuts[trial], all_inputs.shape[1]
            scale = scale_of(weights[item], offsets[item])
            # A score is (origin + column)·step, plus a remainder from `low` to `high`, `mean` on average.
            low, high = whole_keys(weights[item], scale, keys)
            listed = list_terms(keys, all_inputs[trial], terms)
            offset = offsets[item] * scale - nudge
            step, origin = 1.0, _floor(offset)
            fraction = offset - np.float64(origin)
            low, mean, high = fraction + low, fraction + density * (low + high), fraction + high
            side, start, width = 0, 0, 1
            lowest = min(first_state, cut)
            highest, hopeless = lowest, cut - 1
            for i in range(k):
                hopeless -= max(steps[i, 0, 1], steps[i, 1, 1])
            if member() == 0:
                pair[0, lowest, 0] = 1.0
            for done in range(listed):
                term = listed - 1 - done
                value = np.float64(terms[term, VALUE])
                first, last, share = binomial(terms[term, REPEATS], density, chances)
                extent = absolute(value) * np.float64(last - first)
                while (np.float64(width + 2) + extent / step > np.float64(pair.shape[2])) | (
                    (low >= 0.0) & (high < step) & (np.float64(terms[term, LATER_BITS]) > step)
                ):
                    odd = origin & 1
                    if width == 1:
                        known = step * np.float64(odd)
                        low, mean, high = low + known, mean + known, high + known
                    else:
                        width = _halve(pair[side], pair[1 - side], lowest, highest, start, width, odd)
                        side, start, mean, high = 1 - side, 0, mean + 0.5 * step, high + step
                    origin, step = origin >> 1, 2.0 * step

                stride, read = value / step, k - 1 - term
                near, far = first if value > 0 else last, last if value > 0 else first
                least = _floor(np.float64(near) * stride + 0.5)
                gap = _floor(np.float64(far) * stride + 0.5) - least
                if read >= 0:
                    hopeless += max(steps[read, 0, 1], steps[read, 1, 1])
                new_lowest, new_highest = cut, 0
                for corner in range(4):
                    end = _moved(steps, read, corner & 1, lowest if corner < 2 else highest, hopeless, cut)
                    new_lowest, new_highest = min(new_lowest, end), max(new_highest, end)

                # One pass writes each row from the two extreme counts' usual origins. The rest is added.
                source, table = pair[side], pair[1 - side]
                for state in range(new_lowest, new_highest + 1):
                    a = _usual_origin(steps, read, near, state, lowest, highest)
                    b = _usual_origin(steps, read, far, state, lowest, highest)
                    has_a = _moved(steps, read, near, a, hopeless, cut) == state
                    has_b = (_moved(steps, read, far, b, hopeless, cut) == state) & (first < last)
                    of_a = share * chances[near] if has_a else 0.0
                    of_b = share * chances[far] if has_b else 0.0
                    _mix(table[state], source[a], source[b], start, width, gap, of_a, of_b)
                least_rest, most_rest = 1.0, -1.0
                for count in range(first, last + 1):
                    shift = _floor(np.float64(count) * stride + 0.5)
                    rest, chance = np.float64(count) * stride - np.float64(shift), share * chances[count]
                    least_rest, most_rest = min(least_rest, rest), max(most_rest, rest)
                    mean += chance * rest * step
                    for state in range(lowest, highest + 1):
                        target = _moved(steps, read, count, state, hopeless, cut)
                        is_usual = _usual_origin(steps, read, count, target, lowest, highest) == state
                        if (not is_usual) | ((count > first) & (count < last)):
                            team_sync()
                            add_shifted(table[target], shift - least, source[state], start, chance, width)
                team_sync()
                low, high = low + least_rest * step, high + most_rest * step
                side, start, width, origin = 1 - side, 0, width + gap, origin + least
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
                below = _mass(row, start, maybe, likely, width)
                above = _mass(row, start, likely, surely, width)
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
    scored = items = xp.flatnonzero(is_new)
    ties_are_negative = 0 < cut < 1e-20  # so small a cut would be lost in the sum
    offsets = (bias - (0 if ties_are_negative else cut)).reshape(-1)
    models = xp.ascontiguousarray(weights).reshape(-1, stream.dim), offsets, 0.5 * ties_are_negative
    errors = xp.empty((len(offsets), 3))
    for bins in BIN_COUNTS:
        _bracket(stream, xp.ascontiguousarray(items), models, bins, errors)
        low, estimate, high = errors[items].T
        items = items[high - low > RELATIVE_WIDTH * xp.maximum(estimate, epsilon)]
        if len(items) == 0:
            break
    latest = scored[xp.cumsum(is_new.reshape(-1)) - 1]
    return xp.minimum(errors[latest], 1).T.reshape(3, *is_new.shape)


def _bracket(stream: Stream, items: Array, models: tuple[Array, ...], bins: int, out: Array) -> None:
    assert stream.targets is not None and stream.targets.programs is not None
    xp, dim, states = stream.backend.xp, stream.dim, int(stream.targets.programs.cut.max()) + 1
    lane_bytes = 8 * (2 * states * bins + 5 * dim)
    lanes = 1 if stream.backend.kind == "cpu" else max(1, min(len(items), GPU_SCRATCH_BYTES // lane_bytes))
    tables = aligned(xp, (lanes, 2, states, bins + ROW_SKEW), np.float64)
    lists = xp.empty((lanes, dim), np.int64), xp.empty((lanes, dim, 3), np.int64), xp.empty((lanes, dim + 1))
    density = density_of(stream.distribution, stream.concept)
    stream.backend.bind(convolve, real=np.float64)(
        lanes, items, *models, *stream.programs, density, tables, *lists, out
    )
