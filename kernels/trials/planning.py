"""What trials cost, how many go in a batch, and which cannot run."""

from collections.abc import Sequence

from kernels.errors import InputError
from kernels.learners.base import Learner, Task
from kernels.online.models import takes_bits
from kernels.problems.concepts import Concept
from kernels.problems.distributions import Boolean, Rows, Source
from kernels.problems.problem import check_problem, share_outside_margin, task_of
from kernels.trials import least_squares, scoring
from kernels.trials.counting import test_rows
from kernels.trials.training import needs_each_size_apart, stored_rows

BATCH_BYTES = {"cpu": 2**24, "cuda": 2**32}
MOST_TRIALS = {"cpu": 256, "cuda": 2**15}
MAX_WEIGHTS = 20_000_000  # in one model


def check_trials(
    learners: Sequence[Learner], distribution: Source, concept: Concept | None, largest_size: int
) -> None:
    """Raises InputError for trials that cannot run."""
    check_problem(distribution, concept)
    task = task_of(distribution, concept)
    if task.inputs * task.classes > MAX_WEIGHTS:
        raise InputError(
            f"{task.classes:,} classes of {task.inputs:,} inputs need more than {MAX_WEIGHTS:,} weights: "
            "lower data.dim or concept.classes."
        )
    updates = {learner.update for learner in learners}
    if "closed_form" in updates and task.inputs > least_squares.MAX_DIM:
        raise InputError(
            f"learner=least_squares keeps a d × d matrix for each trial, and {task.inputs:,} inputs are too "
            f"many: keep data.dim to {least_squares.MAX_DIM:,}, or use learner=sgd."
        )
    if "multiplicative" in updates and not isinstance(distribution, Boolean):
        if not isinstance(distribution, Rows) or distribution.X.min() < 0 or distribution.X.max() > 1:
            raise InputError(
                "learner=winnow takes inputs from 0 to 1, and these are not: set data=boolean, "
                "or choose another learner."
            )


def trials_at_once(learners: Sequence[Learner], task: Task, sizes: Sequence[int], device: str) -> int:
    """For learners that train in the same way."""
    dim, first = task.inputs, learners[0]
    cells = sum(learner.units(task.classes) for learner in learners) * (dim + 64) * min(len(sizes), 16)
    if first.update == "closed_form":
        cells += 16 * (dim + 16) * min(dim + 16, sizes[-1])  # examples, sums and systems
    elif needs_each_size_apart(first):
        cells += (dim + 4) * min(sizes[-1], stored_rows(dim)) // 2
    return max(1, min(BATCH_BYTES[device] // (8 * cells), MOST_TRIALS[device]))


def estimate_seconds(
    learners: Sequence[Learner],
    distribution: Source,
    concept: Concept | None,
    sizes: Sequence[int],
    trials: int,
    epsilon: float = 0.1,
) -> float:
    """On one core, roughly. It depends on nothing but its arguments."""
    task = task_of(distribution, concept)
    dim, has_bits = task.inputs, isinstance(distribution, Boolean)
    redraws = 1 / share_outside_margin(distribution, concept) - 1
    nanoseconds = (
        5000 + 20 * dim + max(sizes) * (10 + dim * (0.2 if has_bits else 0.5) + redraws * (40 + 2 * dim))
    )
    for learner in learners:
        weights = learner.units(task.classes) * dim
        if learner.update == "closed_form":
            solving = sum(500 + 30 * min(size, dim) ** 2 / 4 + min(size, dim) ** 3 / 50 for size in sizes)
            nanoseconds += max(sizes) * (10 + dim + dim**2 / 20) + solving
        else:
            step = (
                8 + weights * 0.04
                if takes_bits(learner)
                else 30 * learner.units(task.classes) + weights * 0.15
            )
            step /= 3 if learner.batch_size == 0 else 1
            stops_early = learner.mistake_driven or learner.until_consistent
            passes = min(learner.epochs, 100) if stops_early else learner.epochs
            nanoseconds += step * (sum(sizes) * passes if needs_each_size_apart(learner) else max(sizes))
        method = scoring.method_of(learner, distribution, concept)
        if method == scoring.TEST_SET:
            nanoseconds += test_rows(epsilon) * (dim + len(sizes) * (2 + weights / 20))
        elif method == scoring.ENUMERATION:
            rows = len(distribution.y) if isinstance(distribution, Rows) else 2**dim
            nanoseconds += rows * len(sizes) * (1 + weights / 20)
        elif method == scoring.CONVOLUTION:
            relevant = 4 * dim**0.5 * scoring.convolution_work(concept, dim)
            nanoseconds += len(sizes) * (10 * dim + relevant + (2000 if learner.mistake_driven else 40_000))
        else:
            nanoseconds += len(sizes) * (700 + 10 * dim)
    return trials * nanoseconds * 1e-9
