"""The loop over examples, and the loop over passes around it."""

import numpy as np

from kernels.lanes import prefetch
from kernels.learners.perceptron import mistake_coefficient
from kernels.online.layout import (
    AUDIT,
    AVERAGE,
    BATCH_SIZE,
    CLASSES,
    CONSISTENT,
    CUT,
    DONE,
    EPOCHS,
    GRADIENT,
    KEEP,
    L2,
    LAST,
    LAST_AUDIT,
    LEARNING,
    MARGIN,
    MISTAKES,
    NO_MISTAKE,
    NO_UPDATE,
    PASS_MISTAKES,
    PASS_UPDATES,
    PASSES,
    PENDING,
    PHASE,
    POCKET,
    RECENT,
    RECORD,
    SHUFFLE,
    STEPS,
    STOPS_ON,
    STREAK,
    SURVIVOR,
    TOL,
    UPDATES,
    WEIGHTS,
)
from kernels.online.rows import dot
from kernels.online.steps import (
    add_example,
    descend,
    is_wrong,
    keep_weights,
    multiply,
    rate_after,
    score_of,
    take_gradient_norm,
)
from kernels.portable import (
    Array,
    Real,
    inline,
    member,
    members,
    real,
    team,
    team_kernel,
    team_sum,
    team_sync,
    teams,
)
from kernels.random import Word, philox, shuffled
from kernels.rules.losses import perceptron_loss, softmax_coefficient, softmax_loss, softmax_term

# A variant rebinds these.
coefficient = mistake_coefficient
loss = perceptron_loss
SEVERAL_UNITS = False
SOFTMAX = False
MULTIPLIES = False
BATCHES = False  # steps go through the optimiser, from a sum of gradients
WHOLE_BATCH = False  # one unit, and one step a pass, in the rows' own order
TRACKS_LOSS = False
JUDGES_PASSES = False  # it stops, audits and shuffles by itself
WATCHES_GRADIENT = False
LINE = 16  # elements in a cache line, at most

ROWS_AHEAD = 4


@inline
def _judge_one(w: Array, x: Array, label: Real, dim: int, numbers: Array) -> tuple[bool, Real, Real]:
    """Whether the only unit is wrong, its coefficient and its loss."""
    score = score_of(w, x, dim)
    cost = real(0)
    if TRACKS_LOSS:
        cost = loss(score, label)
    return is_wrong(score, label, numbers[CUT]), coefficient(score, label, numbers[MARGIN]), cost


@inline
def _judge_several(
    W: Array, x: Array, label: Real, dim: int, numbers: Array, coefficients: Array
) -> tuple[bool, Real, Real]:
    """The same for a layer, with the sum of the squared coefficients, which it leaves in `coefficients`."""
    units, true_unit = len(W), np.int64(label)
    top, true_score, guess = real(0), real(0), 0
    team_sync()
    for unit in range(units):
        score = score_of(W[unit], x, dim)
        if member() == 0:
            coefficients[unit] = score
        if (unit == 0) | (score > top):
            top, guess = score, unit
        if unit == true_unit:
            true_score = score
    team_sync()
    cost, total = real(0), real(0)
    if SOFTMAX:
        for unit in range(units):
            total += softmax_term(coefficients[unit], top)
        if TRACKS_LOSS:
            cost = softmax_loss(true_score, top, total)
    elif TRACKS_LOSS:
        for unit in range(units):
            cost += loss(coefficients[unit], real(1) if unit == true_unit else real(0))
    team_sync()
    for unit in range(member(), units, members()):
        wanted = real(1) if unit == true_unit else real(0)
        if SOFTMAX:
            coefficients[unit] = softmax_coefficient(softmax_term(coefficients[unit], top), total, wanted)
        else:
            coefficients[unit] = coefficient(coefficients[unit], wanted, numbers[MARGIN])
    team_sync()
    return guess != true_unit, dot(coefficients, coefficients, units), cost


@inline
def _sum_gradients(
    total: Array,
    w: Array,
    X: Array,
    y: Array,
    start: int,
    stop: int,
    scratch: Array,
    numbers: Array,
    choices: Array,
) -> tuple[int, int]:
    """Adds c·x of these rows to `total`, and counts the mistakes and the updates.

    The weights stay put, so the rule can take a run of rows at once.
    """
    dim, margin, cut, mistakes, updates = X.shape[1], numbers[MARGIN], numbers[CUT], 0, 0
    for first in range(start, stop, len(scratch)):
        rows = min(len(scratch), stop - first)
        for row in range(rows):
            score = score_of(w, X[first + row], dim)
            if member() == 0:
                scratch[row] = score
        team_sync()
        for row in range(member(), rows, members()):
            score, label = scratch[row], y[np.uint64(first + row)]
            scratch[row] = coefficient(score, label, margin)
            mistakes += 1 if is_wrong(score, label, cut) else 0
            updates += 1 if scratch[row] != real(0) else 0
        team_sync()
        for row in range(rows):
            add_example(total, real(1), X[first + row], scratch[row], dim, choices)
        team_sync()
    return team_sum(mistakes), team_sum(updates)


@inline
def _before_change(kept: Array, planes: Array, streak: int, record: int, keep: int) -> int:
    """Gives `kept` what it needs of weights that have lasted `streak` steps. Returns the new record."""
    if (keep == AVERAGE) | ((keep == SURVIVOR) & (streak > record)):
        averages = keep == AVERAGE
        keep_weights(kept, planes, 1.0 if averages else 0.0, np.float64(streak) if averages else 1.0)
        record = streak
    team_sync()
    return record


@inline
def _judge_pass(planes: Array, kept: Array, tally: Array, rows: int, numbers: Array, choices: Array) -> None:
    """Decides what follows a pass. Small recent gradients count only once an audit confirms them."""
    phase, record, keep = tally[PHASE], tally[RECORD], choices[KEEP]
    right = rows - tally[PASS_MISTAKES]
    fits = (right == rows) & (choices[CLASSES] > 0)
    passes, consistent = tally[PASSES], tally[CONSISTENT] == 1
    flat, broken = False, False
    if WATCHES_GRADIENT:
        slope = take_gradient_norm(planes, rows, numbers)
        flat, broken = slope < numbers[TOL] * numbers[TOL], slope != slope
    if phase == LEARNING:
        passes += 1
        still = tally[PASS_UPDATES] == 0
        stops = ((choices[STOPS_ON] == NO_UPDATE) & still) | ((choices[STOPS_ON] == NO_MISTAKE) & fits)
        if broken | (stops & still):
            phase, consistent, record = DONE, fits & (keep != AVERAGE), -1  # no earlier model is better
            if keep == POCKET:
                keep_weights(kept, planes, 0.0, 1.0)
        elif stops | (passes >= choices[EPOCHS]):
            phase = LAST_AUDIT
        elif flat | (keep == POCKET):
            phase = AUDIT
    else:
        if (keep == POCKET) & (right >= record):
            keep_weights(kept, planes, 0.0, 1.0)
            record = right + 1
        consistent = (record > rows) if keep == POCKET else fits & (keep == LAST)
        phase = DONE if flat | (phase == LAST_AUDIT) else LEARNING
    team_sync()
    if member() == 0:
        tally[PHASE], tally[RECORD], tally[PASSES] = phase, record, passes
        tally[CONSISTENT], tally[PASS_MISTAKES], tally[PASS_UPDATES] = 1 if consistent else 0, 0, 0
    team_sync()


@team_kernel
def learn(
    count: int,
    inputs: Array,
    labels: Array,
    order: Array,
    row_weights: Array,
    start: int,
    stop: int,
    dim: int,
    state: Array,
    all_kept: Array,
    tallies: Array,
    losses: Array,
    scratch: Array,
    all_numbers: Array,
    all_choices: Array,
    all_powers: Array,
    pass_rows: int,
    rounds: int,
    first_trial: int,
    key0: Word,
    key1: Word,
) -> None:
    """Shows each model the rows from `start` to `stop`, `rounds` times or until it is done.

    `inputs` and the settings have an entry a model, or one for all. An empty `order` or `row_weights`
    stands for none. If `pass_rows` is not 0, these rows end a pass of that many.
    """
    for model in range(team(), count, teams()):
        own = min(model, len(inputs) - 1)
        X, y = inputs[own], labels[own]
        own = min(model, len(all_numbers) - 1)
        numbers, choices, powers = all_numbers[own], all_choices[own], all_powers[own]
        planes, kept, tally, coefficients = state[model], all_kept[model], tallies[model], scratch[model]
        keep, batch_size, l2 = choices[KEEP], choices[BATCH_SIZE], numbers[L2]
        units = 1
        if SEVERAL_UNITS:
            units = planes.shape[1]
        rounds_left = rounds
        while (rounds_left > 0) & (tally[PHASE] != DONE):
            rounds_left -= 1
            steps, pending, streak, record = tally[STEPS], tally[PENDING], tally[STREAK], tally[RECORD]
            mistakes, updates, total_loss = 0, 0, 0.0
            learns, shuffles, shuffle_key = True, False, key0
            if JUDGES_PASSES:
                learns = tally[PHASE] == LEARNING
                shuffles = learns & (tally[PASSES] > 0) & (choices[SHUFFLE] == 1)
                a, b, _c, _d = philox(
                    np.uint64(tally[PASSES]), np.uint64(first_trial + model), np.uint64(0), key0, key1
                )
                shuffle_key = (a << np.uint64(32)) | b
            if BATCHES:
                sums = planes[GRADIENT if learns else RECENT]
            one_by_one = stop
            if WHOLE_BATCH:
                mistakes, updates = _sum_gradients(
                    sums[0], planes[WEIGHTS][0], X, y, start, stop, coefficients, numbers, choices
                )
                pending, one_by_one = pending + (stop - start if learns else 0), start
            for place in range(start, one_by_one):
                row = place
                if JUDGES_PASSES:
                    if shuffles:
                        row = start + shuffled(place - start, stop - start, shuffle_key)
                elif len(order) > 0:
                    row = order[place]
                    ahead = order[min(place + ROWS_AHEAD, stop - 1)] * X.shape[1]
                    for offset in range(ahead, ahead + X.shape[1], LINE):
                        prefetch(X, offset)
                x = X[row]
                if SEVERAL_UNITS:
                    wrong, c, cost = _judge_several(planes[WEIGHTS], x, y[row], dim, numbers, coefficients)
                else:
                    wrong, c, cost = _judge_one(planes[WEIGHTS][0], x, y[row], dim, numbers)
                importance = real(1)
                if len(row_weights) > 0:
                    importance = row_weights[row]
                moves = importance * c != real(0)
                mistakes += 1 if wrong else 0
                updates += 1 if moves else 0
                total_loss += np.float64(importance * cost)

                if BATCHES:
                    changes = learns & (pending + 1 == batch_size)
                else:
                    changes = learns & (moves | (l2 > real(0)))
                if changes:
                    record = _before_change(kept, planes, streak, record, keep)
                    streak = -1 if keep == SURVIVOR else 0
                if moves | changes:
                    for unit in range(units):
                        if SEVERAL_UNITS:
                            c = coefficients[unit]
                        amount = importance * c
                        if MULTIPLIES:
                            if changes & (amount != real(0)):
                                multiply(planes, unit, x, amount, dim, numbers, choices, powers)
                        elif BATCHES:
                            add_example(sums[unit], real(1), x, amount, dim, choices)
                        else:
                            if WATCHES_GRADIENT:
                                add_example(planes[RECENT][unit], real(1), x, amount, dim, choices)
                            if changes:
                                rate = rate_after(steps, numbers, choices)
                                fade = real(1) - rate * l2
                                add_example(planes[WEIGHTS][unit], fade, x, rate * amount, dim, choices)
                    team_sync()
                if BATCHES:
                    pending += 1 if learns else 0
                    if changes:
                        descend(planes, pending, steps, numbers, choices)
                        team_sync()
                        pending, steps, streak = 0, steps + 1, 1
                elif learns:
                    steps += 1
                    streak += 1
            if BATCHES:
                if (pass_rows > 0) & (pending > 0):
                    record = _before_change(kept, planes, streak, record, keep)
                    descend(planes, pending, steps, numbers, choices)
                    pending, steps, streak = 0, steps + 1, 1
            team_sync()
            if member() == 0:
                tally[STEPS], tally[PENDING], tally[STREAK], tally[RECORD] = steps, pending, streak, record
                tally[PASS_MISTAKES] += mistakes
                tally[PASS_UPDATES] += updates
                if learns:
                    tally[MISTAKES] += mistakes if choices[CLASSES] > 0 else 0
                    tally[UPDATES] += updates
                    losses[model] += total_loss
            team_sync()
            if JUDGES_PASSES:
                if pass_rows > 0:
                    _judge_pass(planes, kept, tally, pass_rows, numbers, choices)
