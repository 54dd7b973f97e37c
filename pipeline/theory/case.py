"""A learner on a problem, and the assumptions that several results share."""

from dataclasses import dataclass
from typing import Any

from kernels.learners import Learner, Task


@dataclass(frozen=True)
class Case:
    """`learner` is resolved. `concept` is None for data that brings its own labels."""

    learner: Any
    task: Task
    data: Any
    concept: Any

    @property
    def target(self) -> str:
        return self.concept.name if self.concept else ""

    @property
    def noise(self) -> float:
        return self.concept.noise if self.concept else 0.0

    @property
    def has_random_labels(self) -> bool:
        return self.noise > 0 or self.target in ("logistic", "softmax")

    @property
    def is_isotropic(self) -> bool:
        return self.data.name == "sphere" or (self.data.name == "gaussian" and self.data.condition == 1)


def has_threshold(learner: Learner) -> bool:
    """Whether its boundary can leave the origin. Winnow's does, though it learns no bias."""
    return learner.bias or learner.update == "multiplicative"


def first_unmet(*assumptions: tuple[bool, str]) -> str:
    """Of pairs (whether it holds, what to say if not), the words of the first that fails, or ""."""
    return next((words for holds, words in assumptions if not holds), "")


def least_squares_unmet(case: Case) -> str:
    """What stands between this case and the exact law of the least-squares fit."""
    if case.target != "linear" or case.data.name != "gaussian":
        return "It needs concept=linear on data=gaussian."
    return first_unmet(
        (case.learner.l2 == 0, "The fit has a ridge penalty."),
        (not case.learner.bias, "The fit has a bias: set learner.bias=false."),
        (case.concept.offset == 0, "The target has an offset."),
    )
