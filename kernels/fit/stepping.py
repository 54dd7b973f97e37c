"""An optimiser's step on a tile of weights."""

from kernels.fit.response import BETA1, BETA2, FORGET1, FORGET2
from kernels.lanes import add_to, lanewise, load, store
from kernels.portable import Array, Real, inline, real
from kernels.rules.optimizers import faded, next_weight

# A variant rebinds these.
FIRST = False  # whether the optimiser uses that moment
SECOND = False
AVERAGE = False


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


@lanewise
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
    return next_weight(weight, gradient, first, second, rate, l1, l2, beta1, beta2, fix1, fix2)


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
