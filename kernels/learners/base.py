"""What the kernels know about a learner: its hyperparameters and its scalar rules."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from kernels.errors import InputError
from kernels.options import Options, option

LEARNERS: dict[str, type["Learner"]] = {}
MAX_EPOCHS = 10_000_000


@dataclass(frozen=True)
class Task:
    """What a learner needs to know of a problem to fill in its automatic settings."""

    inputs: int
    classes: int  # 0 for regression
    squared_norm: float  # the mean of ‖x‖²
    is_pac: bool = False


def saved_units(classes: int) -> int:
    """The rows of a finished model's weights: one for a number or two classes, and otherwise one a class."""
    return classes if classes > 2 else 1


class Defaults:
    """How a learner that lacks a setting behaves. Kernels read all of these from every learner."""

    epochs: Any = 1
    shuffle = False
    bias = True
    keep = "last"
    patience = 0
    until_consistent = False
    margin = 0.0
    loss = ""
    activation = "identity"
    batch_size: Any = 1  # 0 is the whole training set
    lr: Any = 1.0
    l1 = 0.0
    l2 = 0.0
    schedule = "constant"
    decay = 0.0
    optimizer = "plain"
    momentum = 0.0
    beta2: Any = 0.0
    tol = 0.0


@dataclass(frozen=True, kw_only=True)
class Learner(Options, Defaults):
    """A linear learner. On more than two classes it trains one unit a class, against the rest.

    An `additive` learner moves by w += rate·c·x, where c is its `coefficient` rule. A
    `multiplicative` one adds c·x to its weights' exponents. A `closed_form` one is solved for.
    """

    update: ClassVar[str] = "additive"
    mistake_driven: ClassVar[bool] = False  # if so, a pass without an update is convergence
    regresses: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            LEARNERS[cls.name] = cls

    def rules(self) -> dict[str, Any]:
        """Names for `Backend.bind`: `coefficient(score, label, margin)` and `loss(score, label)`."""
        raise NotImplementedError

    @property
    def cut(self) -> float:
        """With two classes, the model predicts 1 when its score is at least this."""
        return 0.0

    def units(self, classes: int) -> int:
        """How many units it trains. Softmax has one a class even with two classes."""
        return classes if self.loss == "softmax" else saved_units(classes)

    def resolved(self, task: Task) -> Self:
        """This learner with every automatic setting filled in, or an InputError if it does not suit."""
        if task.classes == 0 and not self.regresses:
            raise InputError(
                f"learner={self.name} needs class labels, and this target is a number: "
                "use sgd, minibatch_gd, batch_gd or least_squares, or set data.task=classification."
            )
        unset = {key: value for key, value in self.automatic(task).items() if getattr(self, key) is None}
        return self.replaced(**unset) if unset else self

    def replaced(self, **changes: Any) -> Self:
        """As `dataclasses.replace`, in a tenth of the time: a sweep may do it a million times."""
        learner = object.__new__(type(self))
        vars(learner).update(vars(self), **changes)
        return learner

    def automatic(self, task: Task) -> dict[str, Any]:
        """Values for the settings that may be left to paclab."""
        return {}


@dataclass(frozen=True, kw_only=True)
class Iterative(Learner):
    """A learner that passes over the examples."""

    epochs: int | None = option(
        None,
        "Most passes over the data. Automatic: 20 in a sweep and 1 in `pac`; 200 for `batch_gd`; "
        "10,000 with `until_consistent`.",
        low=1,
        high=MAX_EPOCHS,
    )
    shuffle: bool = option(True, "Visit the examples in a new random order in each pass.")
    until_consistent: bool = option(False, "Stop after the first pass that makes no mistake.")
    patience: int = option(
        0, "Stop after this many passes without a lower validation loss, and keep the best; 0 never.", low=0
    )

    def automatic(self, task: Task) -> dict[str, Any]:
        return {"epochs": 10_000 if self.until_consistent else 1 if task.is_pac else 20}


def bias_option() -> Any:
    return option(True, "Learn a bias. A threshold θ is minus the bias.")
