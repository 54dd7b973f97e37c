"""An optimiser's step on a tile of weights."""

from kernels.fit.response import BETA1, BETA2, FORGET1, FORGET2
from kernels.lanes import add_to, any_lane, in_lanes, lanewise, load, store
from kernels.portable import Array, Real, inline, real
from kernels.rules.optimizers import continuous_span, faded, heading, moved_weight

# A variant rebinds these.
FIRST = False  # whether the optimiser uses that moment
SECOND = False
AVERAGE = False
CONTINUOUS_PENALTY = False
BRIEF = 0.0  # the z below which z⁴/120 is lost in rounding


@lanewise
def _correction(forgetting: Real, steps: Real) -> Real:
    return real(1) / faded(forgetting * steps)


@inline
def moment_settings(settings: Array, k: int, steps_done: int) -> tuple[Real, Real, Real, Real]:
    """β₁, β₂ and Adam's corrections for the next step."""
    fix1, fix2 = load(settings, FORGET1, k), load(settings, FORGET2, k)
    if FIRST & SECOND:
        fix1, fix2 = _correction(fix1, real(steps_done + 1)), _correction(fix2, real(steps_done + 1))
    return load(settings, BETA1, k), load(settings, BETA2, k), fix1, fix2


_heading, _continuous_span, _moved_weight = map(in_lanes, (heading, continuous_span, moved_weight))


@lanewise
def _is_long(decay: Real) -> Real:
    return real(1) if decay > real(BRIEF) else real(0)


@inline
def stepped(
    weight: Real,
    gradient: Real,
    first: Real,
    second: Real,
    rate: Real,
    l1: Real,
    l2: Real,
    beta1: Real,
    beta2: Real,
    fix1: Real,
    fix2: Real,
) -> tuple[Real, Real, Real]:
    """`next_weight` for a tile, which can skip the exponential when a series is as exact in all its lanes."""
    direction, factor, mean, squares = _heading(weight, gradient, first, second, l2, beta1, beta2, fix1, fix2)
    span = rate * factor
    if CONTINUOUS_PENALTY:
        z = span * l2
        if any_lane(_is_long(z)):
            span = _continuous_span(span, l2)
        else:
            span -= span * z * (real(1 / 2) - z * (real(1 / 6) - z * real(1 / 24)))
    return _moved_weight(weight, direction, span, l1), mean, squares


@inline
def take_step(
    weights: Array,
    first: Array,
    second: Array,
    total: Array,
    j: int,
    column: int,
    gradient: Real,
    rate: Real,
    l1: Real,
    l2: Real,
    beta1: Real,
    beta2: Real,
    fix1: Real,
    fix2: Real,
) -> Real:
    """Moves row j of the tile, and returns its new weights."""
    weight = load(weights, j, column)
    mean, squares = weight, weight
    if FIRST:
        mean = load(first, j, column)
    if SECOND:
        squares = load(second, j, column)
    weight, mean, squares = stepped(weight, gradient, mean, squares, rate, l1, l2, beta1, beta2, fix1, fix2)
    store(weights, j, column, weight)
    if FIRST:
        store(first, j, column, mean)
    if SECOND:
        store(second, j, column, squares)
    if AVERAGE:
        add_to(total, j, column, weight)
    return weight
