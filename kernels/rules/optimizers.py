"""Optimisers, one weight at a time.

Each takes the weight's gradient (L2 included), its two running moments, the learner's `momentum`
and `beta2`, and Adam's corrections 1/(1 − βᵗ). It returns the direction, the factor that scales
the step size for this weight, and the new moments. `next_weight` is the whole step.

AdaGrad departs from this in one way. Its squares count the loss's gradient alone, and its penalties
act continuously over the step, as w′ = −(g + l2·w + l1·sign w). The minimum is the same, and any
run of steps in which an input is zero is then one long step, which is what sparse data needs.
"""

from kernels.portable import Real, expm1, inline, real, sqrt

Update = tuple[Real, Real, Real, Real]
EPSILON = 1e-8


@inline
def plain(
    gradient: Real, first: Real, second: Real, beta1: Real, beta2: Real, fix1: Real, fix2: Real
) -> Update:
    return gradient, real(1), first, second


@inline
def momentum(
    gradient: Real, first: Real, second: Real, beta1: Real, beta2: Real, fix1: Real, fix2: Real
) -> Update:
    """Polyak's heavy ball, without dampening."""
    velocity = beta1 * first + gradient
    return velocity, real(1), velocity, second


@inline
def nesterov(
    gradient: Real, first: Real, second: Real, beta1: Real, beta2: Real, fix1: Real, fix2: Real
) -> Update:
    velocity = beta1 * first + gradient
    return gradient + beta1 * velocity, real(1), velocity, second


@inline
def adagrad(
    gradient: Real, first: Real, second: Real, beta1: Real, beta2: Real, fix1: Real, fix2: Real
) -> Update:
    squares = second + gradient * gradient
    return gradient, real(1) / (sqrt(squares) + real(EPSILON)), first, squares


@inline
def rmsprop(
    gradient: Real, first: Real, second: Real, beta1: Real, beta2: Real, fix1: Real, fix2: Real
) -> Update:
    squares = beta2 * second + (real(1) - beta2) * gradient * gradient
    return gradient, real(1) / (sqrt(squares) + real(EPSILON)), first, squares


@inline
def adam(
    gradient: Real, first: Real, second: Real, beta1: Real, beta2: Real, fix1: Real, fix2: Real
) -> Update:
    mean = beta1 * first + (real(1) - beta1) * gradient
    squares = beta2 * second + (real(1) - beta2) * gradient * gradient
    return mean * fix1, real(1) / (sqrt(squares * fix2) + real(EPSILON)), mean, squares


@inline
def shrink(weight: Real, amount: Real) -> Real:
    """The L1 penalty's proximal step: towards zero by `amount`, and never past it."""
    at_most = amount if weight > amount else weight
    return weight - (-amount if at_most < -amount else at_most)


@inline
def faded(exponent: Real) -> Real:
    """1 − exp(−exponent), accurate near zero too."""
    return -expm1(-exponent)


# A variant rebinds these: see `GradientDescent.rules`.
optimizer = plain
CONTINUOUS_PENALTY = False
SHRINKS = True  # whether there is an L1 penalty


@inline
def heading(
    weight: Real,
    gradient: Real,
    first: Real,
    second: Real,
    l2: Real,
    beta1: Real,
    beta2: Real,
    fix1: Real,
    fix2: Real,
) -> Update:
    """What the optimiser returns, from the loss's gradient alone."""
    if CONTINUOUS_PENALTY:
        direction, factor, first, second = optimizer(gradient, first, second, beta1, beta2, fix1, fix2)
        return direction + l2 * weight, factor, first, second
    else:
        return optimizer(gradient + l2 * weight, first, second, beta1, beta2, fix1, fix2)


@inline
def continuous_span(span: Real, l2: Real) -> Real:
    """The one step that lands where w′ = −(g + l2·w) does after `span`."""
    shortened = faded(span * l2) * (real(1) / l2)
    return shortened if l2 > real(0) else span


@inline
def moved_weight(weight: Real, direction: Real, span: Real, l1: Real) -> Real:
    weight -= span * direction
    if SHRINKS:
        weight = shrink(weight, span * l1)
    return weight


@inline
def next_weight(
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
    """The weight and its moments after one step. `gradient` is the loss's alone; a bias has no penalties."""
    direction, factor, first, second = heading(weight, gradient, first, second, l2, beta1, beta2, fix1, fix2)
    span = rate * factor
    if CONTINUOUS_PENALTY:
        span = continuous_span(span, l2)
    return moved_weight(weight, direction, span, l1), first, second


OPTIMIZERS = {rule.__name__: rule for rule in (plain, momentum, nesterov, adagrad, rmsprop, adam)}
ADAPTIVE = ("adagrad", "rmsprop", "adam")
USES_FIRST = ("momentum", "nesterov", "adam")  # the adaptive ones use the second moment
