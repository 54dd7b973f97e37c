"""How a team changes one unit of one model. `planes` is the model's state, [planes, units, width]."""

import numpy as np

from kernels.learners.winnow import ELIMINATED, moved_exponent, weight_of
from kernels.online.layout import (
    ALPHA,
    BALANCED,
    BETA2,
    BIAS_PAD,
    DECAY,
    DOUBLED,
    EXPONENTS,
    FIRST,
    FORM,
    GRADIENT,
    HAS_BIAS,
    L1,
    L2,
    LR,
    MOMENTUM,
    NEGATED_EXPONENTS,
    POWER_RANGE,
    RECENT,
    SCHEDULE,
    SECOND,
    STEPS_PLANNED,
    THETA,
    WEIGHTS,
)
from kernels.online.rows import WORD, add_where, bit_at, combine, dot, sum_where, trailing_zeros
from kernels.portable import Array, Real, absolute, inline, log, member, members, real, team_sum, team_sync
from kernels.rules.optimizers import faded, next_weight
from kernels.rules.schedules import step_size

# A variant rebinds these.
BITS = False  # whether rows are packed bits
CORRECTS_MOMENTS = False  # Adam
next_exponent = moved_exponent


@inline
def score_of(w: Array, x: Array, dim: int) -> Real:
    bias = w[len(w) - BIAS_PAD]
    if BITS:
        product = sum_where(w, x, dim)
    else:
        product = dot(w, x, dim)
    return product + bias


@inline
def is_wrong(score: Real, label: Real, cut: Real) -> bool:
    """Whether a lone unit predicts the other class."""
    return (score >= cut) != (label == real(1))


@inline
def add_example(w: Array, fade: Real, x: Array, amount: Real, dim: int, choices: Array) -> None:
    """w = fade·w + amount·x, and the bias gains `amount`. Learners that take bits never fade."""
    if BITS:
        add_where(w, x, amount, dim)
    else:
        combine(w, fade, x, amount, dim)
    if (member() == 0) & (choices[HAS_BIAS] == 1):
        w[len(w) - BIAS_PAD] += amount


@inline
def rate_after(steps: int, numbers: Array, choices: Array) -> Real:
    rate = numbers[LR]
    if choices[SCHEDULE] != 0:
        rate = step_size(choices[SCHEDULE], rate, numbers[DECAY], real(steps), real(choices[STEPS_PLANNED]))
    return rate


@inline
def _correction(beta: Real, steps: int) -> Real:
    """1/(1 − βᵗ), for the step that follows `steps` others."""
    fix = real(1)
    if CORRECTS_MOMENTS:
        if beta > real(0):
            fix = real(1) / faded(real(-np.float64(steps + 1) * log(np.float64(beta))))
    return fix


@inline
def descend(planes: Array, pending: int, steps: int, numbers: Array, choices: Array) -> None:
    """The optimiser's step for every unit, from the `pending` examples' sum in the GRADIENT plane."""
    rate = rate_after(steps, numbers, choices)
    beta1, beta2, l1, l2 = numbers[MOMENTUM], numbers[BETA2], numbers[L1], numbers[L2]
    fix1, fix2 = _correction(beta1, steps), _correction(beta2, steps)
    to_mean = real(-1) / real(pending)
    width = planes.shape[2]
    for unit in range(planes.shape[1]):
        for j in range(member(), width, members()):
            penalised = real(1) if j < width - BIAS_PAD else real(0)
            total = planes[GRADIENT, unit, j]
            planes[WEIGHTS, unit, j], planes[FIRST, unit, j], planes[SECOND, unit, j] = next_weight(
                planes[WEIGHTS, unit, j],
                total * to_mean,
                planes[FIRST, unit, j],
                planes[SECOND, unit, j],
                rate,
                l1 * penalised,
                l2 * penalised,
                beta1,
                beta2,
                fix1,
                fix2,
            )
            planes[RECENT, unit, j] += total
            planes[GRADIENT, unit, j] = real(0)


@inline
def _raised(exponent: Real, alpha: Real, powers: Array) -> Real:
    whole = np.int64(max(min(exponent, real(POWER_RANGE)), real(-POWER_RANGE)))
    weight = powers[whole + POWER_RANGE]
    if exponent <= real(ELIMINATED):
        weight = real(0)
    elif real(whole) != exponent:
        weight = real(weight_of(alpha, exponent))
    return weight


@inline
def _multiply_one(
    planes: Array, unit: int, j: int, x: Real, c: Real, alpha: Real, form: int, powers: Array
) -> Real:
    """Moves one input's exponents. Returns the weight of its negation."""
    exponent = next_exponent(planes[EXPONENTS, unit, j], c, x)
    planes[EXPONENTS, unit, j] = exponent
    weight, negated = _raised(exponent, alpha, powers), real(0)
    if form == BALANCED:
        weight -= _raised(-exponent, alpha, powers)
    elif form == DOUBLED:
        exponent = next_exponent(planes[NEGATED_EXPONENTS, unit, j], c, real(1) - x)
        planes[NEGATED_EXPONENTS, unit, j] = exponent
        negated = _raised(exponent, alpha, powers)
    planes[WEIGHTS, unit, j] = weight - negated
    return negated


@inline
def multiply(
    planes: Array, unit: int, x: Array, c: Real, dim: int, numbers: Array, choices: Array, powers: Array
) -> None:
    """Winnow's update. WEIGHTS holds what the exponents amount to on the original inputs."""
    alpha, form = numbers[ALPHA], choices[FORM]
    negated_total = real(0)
    if BITS:
        for word in range(member(), len(x), members()):
            in_use = ~np.uint64(0) >> np.uint64(max(WORD * (word + 1) - dim, 0))
            left = in_use if form == DOUBLED else x[word]
            while left != np.uint64(0):
                j = WORD * word + trailing_zeros(left)
                left = left & (left - np.uint64(1))
                negated_total += _multiply_one(planes, unit, j, real(bit_at(x, j)), c, alpha, form, powers)
    else:
        for j in range(member(), dim, members()):
            if (x[j] != real(0)) | (form == DOUBLED):
                negated_total += _multiply_one(planes, unit, j, x[j], c, alpha, form, powers)
    negated_total = team_sum(negated_total)
    if member() == 0:
        planes[WEIGHTS, unit, planes.shape[2] - BIAS_PAD] = negated_total - numbers[THETA]


@inline
def keep_weights(kept: Array, planes: Array, share_kept: float, times: float) -> None:
    """kept = share_kept·kept + times·weights, in float64."""
    for unit in range(kept.shape[0]):
        for j in range(member(), kept.shape[1], members()):
            kept[unit, j] = share_kept * kept[unit, j] + times * np.float64(planes[WEIGHTS, unit, j])


@inline
def take_gradient_norm(planes: Array, examples: int, numbers: Array) -> Real:
    """The squared norm of the objective's least subgradient, by the sums in RECENT, which it clears."""
    width = planes.shape[2]
    part = real(0)
    team_sync()
    for unit in range(planes.shape[1]):
        for j in range(member(), width, members()):
            penalised = real(1) if j < width - BIAS_PAD else real(0)
            weight, l1 = planes[WEIGHTS, unit, j], penalised * numbers[L1]
            slope = penalised * numbers[L2] * weight - planes[RECENT, unit, j] / real(examples)
            at_zero = max(absolute(slope) - l1, real(0))
            slope = slope + l1 if weight > real(0) else slope - l1 if weight < real(0) else at_zero
            part += slope * slope
            planes[RECENT, unit, j] = real(0)
    return team_sum(part)
