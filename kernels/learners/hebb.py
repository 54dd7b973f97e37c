"""Hebb's rule: w = Σ ±x over one pass, whatever the model predicts."""

from dataclasses import dataclass
from typing import Any

from kernels.learners.base import Learner, bias_option
from kernels.portable import Real, inline
from kernels.rules.losses import perceptron_loss, sign_of


@inline
def hebb_coefficient(score: Real, label: Real, margin: Real) -> Real:
    return sign_of(label)


@dataclass(frozen=True, kw_only=True)
class Hebb(Learner):
    """Adds every positive example and subtracts every negative one."""

    name = "hebb"

    bias: bool = bias_option()

    def rules(self) -> dict[str, Any]:
        return {"coefficient": hebb_coefficient, "loss": perceptron_loss}
