"""A unit's output g(score), and its slope g′."""

from kernels.portable import Real, absolute, exp, inline, real


@inline
def step(score: Real) -> Real:
    return real(1) if score >= real(0) else real(0)


@inline
def identity(score: Real) -> Real:
    return score


@inline
def identity_slope(score: Real) -> Real:
    return real(1)


@inline
def logistic(score: Real) -> Real:
    small = exp(-absolute(score))
    return (real(1) if score >= real(0) else small) / (real(1) + small)


@inline
def logistic_slope(score: Real) -> Real:
    small = exp(-absolute(score))
    return small / ((real(1) + small) * (real(1) + small))


@inline
def relu(score: Real) -> Real:
    return real(0) if score < real(0) else score


OUTPUTS = {"step": step, "identity": identity, "logistic": logistic, "relu": relu}
# ReLU's slope at 0 is 1, or a zero start would never move. A step has no useful slope.
SLOPES = {"identity": identity_slope, "logistic": logistic_slope, "relu": step}
