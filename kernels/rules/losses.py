"""Per-example losses, and their descent coefficients: minus the slope in the score.

A coefficient c moves a model by w += rate·c·x. Its third argument is the learner's `margin`.
"""

from kernels.portable import Real, absolute, exp, inline, log, log1p, real
from kernels.rules.activations import identity, identity_slope, logistic, relu

# The squared loss's unit; a variant rebinds both.
activation = identity
activation_slope = identity_slope


@inline
def sign_of(label: Real) -> Real:
    return real(2) * label - real(1)


@inline
def logistic_loss(score: Real, label: Real) -> Real:
    return relu(score) - label * score + log1p(exp(-absolute(score)))


@inline
def logistic_coefficient(score: Real, label: Real, margin: Real) -> Real:
    return label - logistic(score)


@inline
def squared_loss(score: Real, label: Real) -> Real:
    residual = label - activation(score)
    return residual * residual


@inline
def squared_coefficient(score: Real, label: Real, margin: Real) -> Real:
    return real(2) * (label - activation(score)) * activation_slope(score)


@inline
def hinge_loss(score: Real, label: Real) -> Real:
    return relu(real(1) - sign_of(label) * score)


@inline
def hinge_coefficient(score: Real, label: Real, margin: Real) -> Real:
    return sign_of(label) if sign_of(label) * score < real(1) else real(0)


@inline
def perceptron_loss(score: Real, label: Real) -> Real:
    """How far the score lies on the wrong side."""
    return relu(-sign_of(label) * score)


@inline
def softmax_term(score: Real, top: Real) -> Real:
    """A class's unnormalised probability; `top` is the example's largest score."""
    return exp(score - top)


@inline
def softmax_loss(true_score: Real, top: Real, total: Real) -> Real:
    """`total` is the sum of every class's `softmax_term`."""
    return log(total) + (top - true_score)


@inline
def softmax_coefficient(term: Real, total: Real, label: Real) -> Real:
    """`label` is 1 for the true class and 0 for the others."""
    return label - term / total
