"""Which way each pairing of learner and target is scored."""

import numpy as np

from kernels.learners.base import Learner
from kernels.linalg import inner
from kernels.portable import Array
from kernels.problems.concepts import Concept, ConceptFile, Logical
from kernels.problems.distributions import Boolean, Rows, Source
from kernels.problems.problem import dim_of
from kernels.problems.stream import Stream
from kernels.trials.convolution import convolved_errors
from kernels.trials.counting import enumerated_errors, tested_errors
from kernels.trials.formulas import excess_risks, halfspace_errors

FORMULA, ENUMERATION, CONVOLUTION, TEST_SET = "formula", "enumeration", "convolution", "test set"

MAX_ENUMERATED_DIM = 12
MAX_ENUMERATED_ROWS = 100_000
# Past these, a test set gives as narrow an interval sooner.
MAX_WHOLE_WEIGHT_WORK = 5000
MAX_OTHER_WORK = 500
MAX_REAL_WEIGHT_DIM = 64

DIVERGED = 1e100  # weights of this size, or not finite


def convolution_work(concept: Concept | None, dim: int) -> float:
    """The target's states times its inputs. It is infinite for a target that is not a Boolean program."""
    if not isinstance(concept, Logical | ConceptFile):
        return np.inf
    return concept.states(dim) * (getattr(concept, "k", None) or dim)


def method_of(learner: Learner, distribution: Source, concept: Concept | None) -> str:
    if isinstance(distribution, Rows):
        return ENUMERATION if len(distribution.y) <= MAX_ENUMERATED_ROWS else TEST_SET
    assert concept is not None
    dim = dim_of(distribution, concept)
    if concept.classes == 0 and learner.activation == "identity":
        return FORMULA
    if not isinstance(distribution, Boolean):
        return FORMULA if concept.classes == 2 else TEST_SET
    if dim <= MAX_ENUMERATED_DIM:
        return ENUMERATION
    few_values = learner.mistake_driven and learner.keep != "average"
    is_whole = few_values and learner.update == "additive"
    is_small = convolution_work(concept, dim) <= (MAX_WHOLE_WEIGHT_WORK if is_whole else MAX_OTHER_WORK)
    return CONVOLUTION if is_small and (few_values or dim <= MAX_REAL_WEIGHT_DIM) else TEST_SET


def bound_level(learner: Learner, distribution: Source, concept: Concept | None, delta: float) -> float:
    """The chance that one of a trial's error bounds fails. It is 0 where they are certain."""
    return delta / 10 if method_of(learner, distribution, concept) == TEST_SET else 0.0


def errors_of(
    stream: Stream, learner: Learner, weights: Array, bias: Array, epsilon: float, delta: float
) -> np.ndarray:
    """[3, T, n] on the host: the least, the estimated and the greatest error of n models a trial.

    `weights` [T, n, units, d] and `bias` [T, n, units] are float64 on the device. A diverged model's
    errors are infinite.
    """
    backend, xp = stream.backend, stream.backend.xp
    with np.errstate(over="ignore", invalid="ignore"):
        sound = (inner(weights, weights) + bias**2 < DIVERGED**2).all(axis=2)
    if not bool(sound.all()):
        weights, bias = xp.where(sound[..., None, None], weights, 0), xp.where(sound[..., None], bias, 0)
    if stream.task.classes == 2 and bias.shape[2] == 2:
        weights, bias = weights[:, :, 1:] - weights[:, :, :1], bias[:, :, 1:] - bias[:, :, :1]
    method = method_of(learner, stream.distribution, stream.concept)
    if method == TEST_SET:
        level = bound_level(learner, stream.distribution, stream.concept, delta)
        errors = tested_errors(stream, learner, weights, bias, epsilon, level)
    elif method == ENUMERATION:
        errors = backend.to_host(enumerated_errors(stream, learner, weights, bias))
    elif method == CONVOLUTION:
        errors = backend.to_host(
            convolved_errors(stream, weights[:, :, 0], bias[:, :, 0], learner.cut, epsilon)
        )
    elif stream.task.classes == 0:
        errors = backend.to_host(excess_risks(stream, weights[:, :, 0], bias[:, :, 0]))
    else:
        errors = backend.to_host(halfspace_errors(stream, weights[:, :, 0], bias[:, :, 0], learner.cut))
    return np.broadcast_to(np.where(backend.to_host(sound), errors, np.inf), (3, *sound.shape))
