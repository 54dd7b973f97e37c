"""PAC trials: draw, train and score, a batch of trials at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kernels.backends.base import Backend
from kernels.backends.cpu import CPU
from kernels.lanes import TILE
from kernels.learners.base import Learner
from kernels.learners.least_squares import LeastSquares
from kernels.learners.perceptron import Perceptron
from kernels.problems.concepts import Concept
from kernels.problems.distributions import Rows, Source, Sphere
from kernels.problems.problem import space_of, task_of
from kernels.problems.stream import Stream
from kernels.separation import separable_prefixes, signed_points
from kernels.trials.abreast import abreast, can_run_abreast
from kernels.trials.counting import CELLS
from kernels.trials.planning import check_trials, trials_at_once
from kernels.trials.results import Recorder, Trials
from kernels.trials.scoring import bound_level, errors_of, method_of
from kernels.trials.training import (
    Snapshot,
    in_closed_form,
    in_one_pass,
    in_passes,
    needs_each_size_apart,
)

CONSTANT_TEST_ROWS = 2000

Training = Callable[[Stream, dict[int, Learner], Sequence[int]], Iterator[Snapshot]]


def _training_of(learner: Learner, distribution: Source, concept: Concept | None, device: str) -> Training:
    if device == "cpu" and can_run_abreast(learner, distribution, concept):
        return abreast
    if learner.update == "closed_form":
        return in_closed_form
    return in_passes if needs_each_size_apart(learner) else in_one_pass


def _batches(trials: range, most: int) -> Iterator[slice]:
    """As few as possible, of even size, in whole vectors where they are large enough."""
    size = math.ceil(len(trials) / math.ceil(len(trials) / most))
    size += -size % TILE if size > TILE // 2 else 0
    return (slice(first, first + size) for first in range(0, len(trials), size))


def run_trials(
    learners: Sequence[Learner],
    distribution: Source,
    concept: Concept | None,
    sizes: Sequence[int],
    trials: range,
    *,
    seed: int,
    stream: int = 0,
    epsilon: float = 0.1,
    delta: float = 0.05,
    dtype: Any = "float32",
    backend: Backend = CPU,
) -> Trials:
    """Trains every resolved learner on the first m examples of every trial, for each of the rising `sizes`.

    `epsilon` and `delta` set only how finely errors are measured, where they are not exact.
    """
    concept, sizes = concept and concept.loaded(), [int(size) for size in sizes]
    check_trials(learners, distribution, concept, sizes[-1])
    levels = [bound_level(learner, distribution, concept, delta) for learner in learners]
    methods = [method_of(learner, distribution, concept) for learner in learners]
    result = Trials.blank(levels, methods, len(trials), len(sizes))
    groups: dict[Training, dict[int, Learner]] = {}
    for index, learner in enumerate(learners):
        groups.setdefault(_training_of(learner, distribution, concept, backend.kind), {})[index] = learner
    for number, (training, group) in enumerate(groups.items()):
        real = np.float64 if training is in_closed_form else np.dtype(dtype).type
        most = trials_at_once(list(group.values()), task_of(distribution, concept), sizes, backend.kind)
        for batch in _batches(trials, most):
            draws: dict[str, Any] = {"seed": seed, "stream": stream, "real": real, "backend": backend}
            source = Stream(distribution, concept, trials[batch], **draws)
            recorders = {
                index: Recorder(result, batch, source, learner, (epsilon, delta), 1 / len(group))
                for index, learner in group.items()
            }
            for snapshot in training(source, group, sizes):
                recorders[snapshot.learner].add(snapshot)
            if number == 0:
                result.constant_error[batch] = _constant_errors(source)
                _describe_targets(result, batch, source)
    return result


def _constant_errors(stream: Stream) -> np.ndarray:
    xp, classes, source = stream.backend.xp, stream.task.classes, stream.distribution
    if isinstance(source, Rows):
        y, masses = source.y, source.masses
        return 1 - np.bincount(y.astype(int), masses).max() if classes else (y - y @ masses) ** 2 @ masses
    if classes > 2:
        counts = xp.zeros((stream.count, classes))
        rows = 1 + CELLS[stream.backend.kind] // (stream.count * (stream.dim + classes))
        for block, *_ in stream.as_test_set().pieces([CONSTANT_TEST_ROWS], rows):
            counts += (block.y[:, None] == xp.arange(classes)[:, None]).sum(axis=2)
        return 1 - stream.backend.to_host(counts).max(axis=1) / CONSTANT_TEST_ROWS
    zeros = xp.zeros((stream.count, 1, 1, stream.dim))
    if classes == 0:
        weights, bias = stream.target
        mean = bias + space_of(source, stream.concept).mean * weights.sum(axis=2)
        return errors_of(stream, LeastSquares(), zeros, mean[:, None], 1.0, 0.05)[1, :, 0]
    always_one = errors_of(stream, Perceptron(), zeros, zeros[..., 0], 1.0, 0.05)[1, :, 0]
    return np.minimum(always_one, 1 - always_one)


def _describe_targets(result: Trials, batch: slice, stream: Stream) -> None:
    distribution, targets = stream.distribution, stream.targets
    if isinstance(distribution, Rows):
        result.radius[batch] = np.sqrt(distribution.squared_norms.max())
    elif isinstance(distribution, Sphere):
        result.radius[batch] = 1
    else:
        result.radius[batch] = stream.dim**0.5 if stream.has_bits else np.inf
    if targets is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            result.target_norm[batch] = np.linalg.norm(targets.weights[:, 0], axis=1)
        result.target_threshold[batch], result.target_margin[batch] = -targets.bias[:, 0], targets.margin


def true_error(
    learner: Learner,
    weights: np.ndarray,
    bias: np.ndarray,
    distribution: Source,
    concept: Concept | None,
    *,
    seed: int,
    stream: int = 0,
    trial: int = 0,
    epsilon: float = 0.1,
    delta: float = 0.05,
) -> np.ndarray:
    """The errors [n] of `weights` [n, units, d] and `bias` [n, units] against one trial's target."""
    trials, concept = range(trial, trial + 1), concept and concept.loaded()
    source = Stream(distribution, concept, trials, seed=seed, stream=stream, real=np.float64, backend=CPU)
    return errors_of(source, learner, weights[None], bias[None], epsilon, delta)[1, 0]


def separable(
    distribution: Source,
    concept: Concept | None,
    sizes: Sequence[int],
    trials: range,
    *,
    seed: int,
    stream: int = 0,
    bias: bool,
) -> np.ndarray:
    """[T, G]: whether a hyperplane splits the two classes among each trial's first m examples."""
    concept, answers = concept and concept.loaded(), []
    for batch in _batches(trials, max(1, 2**20 // (sizes[-1] * task_of(distribution, concept).inputs))):
        source = Stream(
            distribution, concept, trials[batch], seed=seed, stream=stream, real=np.float64, backend=CPU
        )
        block = source.draw(0, sizes[-1])
        for X, y in zip(block.X, block.y, strict=True):
            answers.append(separable_prefixes(signed_points(X, y, bias), np.asarray(sizes)))
    return np.array(answers)
