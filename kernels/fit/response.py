"""How models respond to an example: its scores become coefficients, and are tallied."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernels.lanes import LANES, Layout, add_to, in_lanes, lanewise, load, store
from kernels.learners import Learner
from kernels.portable import Array, Index, Real, inline, kernel, real, thread, threads
from kernels.rules.losses import (
    logistic_coefficient,
    logistic_loss,
    softmax_coefficient,
    softmax_loss,
    softmax_term,
)
from kernels.rules.schedules import SCHEDULES, step_size

# The rows of the settings matrix, which has a column for each model.
MARGIN, CUT, LR, SCHEDULE, DECAY, PLANNED, L1, L2, HAS_BIAS, BETA1, BETA2, FORGET1, FORGET2 = range(13)
# The rows of a tally. Updates are weighted, so that rows of no weight do not count.
LOSS, MISTAKES, UPDATES = range(3)
FIELDS = 3

# A variant rebinds these.
coefficient = logistic_coefficient
loss = logistic_loss
SEVERAL = False  # units
SOFTMAX = False
MISTAKE_DRIVEN = False


def response_names(learner: Learner, layout: Layout) -> dict[str, Any]:
    return {
        **learner.rules(),
        **layout.names,
        "SEVERAL": layout.units > 1,
        "MISTAKE_DRIVEN": learner.mistake_driven,
        "SOFTMAX": learner.loss == "softmax",
    }


def settings_of(learners: Sequence[Learner], steps_per_epoch: int = 1) -> np.ndarray:
    """The settings matrix, on the host."""
    table = np.array(
        [
            (
                *(m.margin, m.cut, m.lr, SCHEDULES.index(m.schedule), m.decay, m.epochs * steps_per_epoch),
                *(m.l1, m.l2, m.bias, m.momentum, m.beta2),
            )
            for m in learners
        ],
        np.float64,
    ).T
    return np.vstack([table, -np.log(np.maximum(table[[BETA1, BETA2]], 1e-300))])


@inline
def unit_count(units: int) -> Index:
    """`units`, and a constant when that is 1, so that loops over the units vanish."""
    if SEVERAL:
        return units
    else:
        return np.int64(1)


_scheduled, _softmax_move, _softmax_loss = map(in_lanes, (step_size, softmax_coefficient, softmax_loss))


@inline
def rate_of(settings: Array, k: int, steps_done: int, is_scheduled: bool) -> Real:
    """The step size. `is_scheduled` says whether any model of the call has a schedule."""
    rate = load(settings, LR, k)
    if is_scheduled:
        schedule, decay = load(settings, SCHEDULE, k), load(settings, DECAY, k)
        rate = _scheduled(schedule, rate, decay, real(steps_done), load(settings, PLANNED, k))
    return rate


@lanewise
def _unit_response(score: Real, label: Real, margin: Real, cut: Real) -> tuple[Real, Real, Real, Real]:
    move = coefficient(score, label, margin)
    wrong = real(1) - label if score >= cut else label
    return move, loss(score, label), wrong, real(0) if move == real(0) else real(1)


@lanewise
def _leader(score: Real, unit: Real, top: Real, leader: Real) -> tuple[Real, Real]:
    """The largest score so far and its unit. The first wins a tie."""
    return score if score > top else top, unit if score > top else leader


@lanewise
def _differs(a: Real, b: Real) -> Real:
    return real(0) if a == b else real(1)


@lanewise
def _softmax_term(score: Real, top: Real, unit: Real, label: Real, true_score: Real) -> tuple[Real, Real]:
    return softmax_term(score, top), score if unit == label else true_score


@inline
def respond(
    scores: Array, i: int, k: int, units: int, width: int, label: Real, scale: Real, settings: Array
) -> tuple[Real, Real, Real]:
    """Replaces row i's scores, for the tile at k, by `scale` times their coefficients.

    Returns the loss, 1 for a wrong prediction, and 1 if any coefficient is not zero.
    """
    margin, cut = load(settings, MARGIN, k), load(settings, CUT, k)
    if not SEVERAL:
        move, cost, wrong, moved = _unit_response(load(scores, i, k), label, margin, cut)
        store(scores, i, k, scale * move)
    else:
        top, leader = load(scores, i, k), real(0) * margin
        for u in range(1, units):
            top, leader = _leader(load(scores, i, u * width + k), real(u), top, leader)
        wrong = _differs(leader, label)
        total = real(0) * margin
        if SOFTMAX:
            true_score = top
            for u in range(units):
                term, true_score = _softmax_term(
                    load(scores, i, u * width + k), top, real(u), label, true_score
                )
                store(scores, i, u * width + k, term)
                total += term
            for u in range(units):
                is_true = real(1) - _differs(real(u), label)
                move = _softmax_move(load(scores, i, u * width + k), total, is_true)
                store(scores, i, u * width + k, scale * move)
            cost, moved = _softmax_loss(true_score, top, total), wrong
        else:
            moves = real(0) * margin
            for u in range(units):
                is_true = real(1) - _differs(real(u), label)
                move, part, _, moved = _unit_response(load(scores, i, u * width + k), is_true, margin, cut)
                store(scores, i, u * width + k, scale * move)
                total += part
                moves += moved
            cost, moved = total, _differs(moves, real(0))
    return cost, wrong, moved


@inline
def count(tally: Array, row: int, k: int, cost: Real, wrong: Real, moved: Real) -> None:
    add_to(tally, row + LOSS, k, cost)
    add_to(tally, row + MISTAKES, k, wrong)
    if MISTAKE_DRIVEN:
        add_to(tally, row + UPDATES, k, moved)


@inline
def flush_counts(tally: Array, row: int, counts: Array, counts_row: int, k: int) -> None:
    """Moves what was counted in the training type, which is quicker, to the float64 tally."""
    for field in range(FIELDS):
        add_to(tally, row + field, k, load(counts, counts_row + field, k))
        store(counts, counts_row + field, k, real(0))


@kernel
def respond_to_rows(
    items: int,
    scores: Array,
    weights: Array,
    targets: Array,
    order: Array,
    settings: Array,
    units: int,
    pulls: Array,
    tally: Array,
    tally_row: int,
    weighs_mistakes: bool,
) -> None:
    """`respond` for rows that do not affect each other. The bias is added here, from the last weights.

    An item is a tile and every n-th row, and each of the n groups of rows has its own tally. It also
    has a row of `pulls`, which adds up its coefficients for the bias.
    """
    width = settings.shape[1]
    tiles = width // LANES
    bias = weights.shape[0] - 1
    for item in range(thread(), items, threads()):
        group, k = item // tiles, item % tiles * LANES
        costs, wrongs, pull = real(0), real(0), real(0)
        for i in range(group, order.shape[0], items // tiles):
            label, weight = targets[order[i], 0], targets[order[i], 1]
            for u in range(unit_count(units)):
                add_to(scores, i, u * width + k, load(weights, bias, u * width + k))
            cost, wrong, _moved = respond(scores, i, k, units, width, label, weight, settings)
            costs += weight * cost
            wrongs += (weight if weighs_mistakes else real(1)) * wrong
            pull += load(scores, i, k)
            for u in range(1, unit_count(units)):
                add_to(pulls, group, u * width + k, load(scores, i, u * width + k))
        add_to(pulls, group, k, pull)
        count(tally, tally_row + group * FIELDS, k, costs, wrongs, real(0))


def row_groups(layout: Layout, rows: int) -> int:
    """How many groups `respond_to_rows` needs to fill the device."""
    return 1 if layout.backend.kind == "cpu" else max(1, min(rows // 4, 2**18 // layout.width))
