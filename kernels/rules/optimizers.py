"""Optimisers, one weight at a time.

Each takes the weight's gradient (L2 included), its two running moments, the learner's `momentum`
and `beta2`, and Adam's corrections 1/(1 − βᵗ). It returns the direction, the factor that scales
the step size for this weight, and the new moments: w ← shrink(w − rate·factor·direction, rate·factor·l1).
"""

from kernels.portable import Real, inline, real, sqrt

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
    return (
        real(0)
        if (weight <= amount) & (weight >= -amount)
        else (weight - amount if weight > real(0) else weight + amount)
    )


OPTIMIZERS = {rule.__name__: rule for rule in (plain, momentum, nesterov, adagrad, rmsprop, adam)}
ADAPTIVE = ("adagrad", "rmsprop", "adam")
