"""Gradient descent from zero: w ← w − γₜ (mean gradient over the batch + l2·w).

The objective is the mean loss + (l2/2)‖w‖² + l1‖w‖₁, with the bias unpenalised. A short last batch
is averaged over its own size.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

from kernels.errors import InputError
from kernels.learners.base import Iterative, Task, bias_option
from kernels.options import option
from kernels.rules import losses
from kernels.rules.activations import OUTPUTS, SLOPES
from kernels.rules.optimizers import ADAPTIVE, OPTIMIZERS
from kernels.rules.schedules import SCHEDULES

_SCALAR_LOSSES = {
    "logistic": {"coefficient": losses.logistic_coefficient, "loss": losses.logistic_loss},
    "squared": {"coefficient": losses.squared_coefficient, "loss": losses.squared_loss},
    "hinge": {"coefficient": losses.hinge_coefficient, "loss": losses.hinge_loss},
}
# The largest second derivative in the score, which bounds the stable step. The hinge has none.
_CURVATURE = {"logistic": 0.25, "softmax": 0.5, "squared": 2.0, "hinge": 1.0}


@dataclass(frozen=True, kw_only=True)
class GradientDescent(Iterative):
    """What the three batch sizes share."""

    regresses = True

    bias: bool = bias_option()
    loss: str = option(
        "auto",
        "`auto` is logistic for two classes, softmax for more, and squared for a number.",
        choices=("auto", "logistic", "squared", "softmax", "hinge"),
    )
    activation: str = option("identity", "The unit under the squared loss.", choices=tuple(OUTPUTS))
    lr: float | None = option(None, "Step size γ. Automatic: a stable one for the inputs' norm.", above=0)
    l2: float = option(0.0, "Penalty (l2/2)‖w‖².", low=0)
    l1: float = option(0.0, "Penalty l1‖w‖₁, by a proximal step. With `l2` it is the elastic net.", low=0)
    schedule: str = option(
        "constant",
        "After t of T updates the step is lr, lr/(1 + decay·t), lr/√(1 + decay·t) or lr·(1 − t/T).",
        choices=SCHEDULES,
    )
    decay: float = option(0.001, "How fast the inverse schedules fall.", low=0)
    optimizer: str = option("plain", "How gradients become steps.", choices=tuple(OPTIMIZERS))
    momentum: float = option(0.9, "For `momentum` and `nesterov`, and Adam's β₁.", low=0, below=1)
    beta2: float | None = option(
        None, "Decay of the squared gradients. Automatic: 0.999 for Adam, 0.99 for RMSProp.", low=0, below=1
    )
    tol: float = option(
        1e-4,
        "Stop when the recent gradients' mean, and then the full gradient, has a norm below this; 0 never.",
        low=0,
    )
    keep: str = option(
        "last", "The model returned: the last, or the average over all steps.", choices=("last", "average")
    )

    def check(self) -> None:
        if self.activation == "step":
            raise InputError(
                "learner.activation=step has no gradient: use identity, logistic or relu, "
                "or learner=perceptron."
            )
        if self.activation != "identity" and self.loss not in ("auto", "squared"):
            raise InputError(
                f"learner.activation={self.activation} applies to the squared loss only, "
                f"not to learner.loss={self.loss}: set learner.loss=squared."
            )

    def rules(self) -> dict[str, Any]:
        """Softmax couples the classes, so it has no scalar pair: see `kernels.rules.losses`."""
        names: dict[str, Any] = {
            "optimizer": OPTIMIZERS[self.optimizer],
            "CONTINUOUS_PENALTY": self.optimizer == "adagrad",
            "SHRINKS": self.l1 > 0,
            **_SCALAR_LOSSES.get(self.loss, {}),
        }
        if self.loss == "squared":
            names |= {"activation": OUTPUTS[self.activation], "activation_slope": SLOPES[self.activation]}
        return names

    @property
    def cut(self) -> float:
        return 0.5 if self.loss == "squared" and self.activation != "logistic" else 0.0

    def resolved(self, task: Task) -> Self:
        loss = self._loss_for(task)
        if task.classes == 0 and loss != "squared":
            raise InputError(
                f"learner.loss={loss} needs class labels, and this target is a number: "
                "set learner.loss=squared, or data.task=classification."
            )
        learner = self if loss == self.loss else self.replaced(loss=loss)
        return Iterative.resolved(learner, task)

    def automatic(self, task: Task) -> dict[str, Any]:
        beta2 = 0.99 if self.optimizer == "rmsprop" else 0.999
        return super().automatic(task) | {"lr": self.default_lr(task), "beta2": beta2}

    def default_lr(self, task: Task) -> float:
        """A fraction of 1/(curvature·‖x‖²), the step that cannot overshoot on an average example."""
        if self.optimizer in ADAPTIVE:
            return 0.1 if self.optimizer == "adagrad" or self.batch_size == 0 else 0.01
        fraction = min(1.0, 0.1 * math.sqrt(self.batch_size)) if self.batch_size else 1.0
        if self.optimizer != "plain" and self.batch_size:
            fraction *= 1 - self.momentum
        return fraction / (_CURVATURE[self._loss_for(task)] * (task.squared_norm + 1) + self.l2)

    def _loss_for(self, task: Task) -> str:
        if self.loss != "auto":
            return self.loss
        if task.classes == 0 or self.activation != "identity":
            return "squared"
        return "logistic" if task.classes == 2 else "softmax"


@dataclass(frozen=True, kw_only=True)
class Sgd(GradientDescent):
    """Gradient descent on one example at a time."""

    name = "sgd"


@dataclass(frozen=True, kw_only=True)
class MinibatchGd(GradientDescent):
    """Gradient descent on a few examples at a time."""

    name = "minibatch_gd"

    batch_size: int = option(32, "Examples in each update.", low=1, high=100_000_000)


@dataclass(frozen=True, kw_only=True)
class BatchGd(GradientDescent):
    """Gradient descent on all examples at once."""

    name = "batch_gd"
    batch_size = 0

    def automatic(self, task: Task) -> dict[str, Any]:
        return super().automatic(task) | {"epochs": 10_000 if self.until_consistent else 200}
