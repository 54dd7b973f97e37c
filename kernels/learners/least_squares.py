"""Least squares in closed form and in float64: the minimum of mean (y − score)² + (l2/2)‖w‖².

That is gradient descent's objective under the squared loss. With l2 = 0 and many minima, it is
the one of least ‖w‖.
"""

from dataclasses import dataclass
from typing import Any

from kernels.learners.base import Learner, bias_option
from kernels.options import option
from kernels.rules.losses import squared_coefficient, squared_loss


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Learner):
    """Minimum-norm or ridge regression; as a classifier it fits the labels 0 and 1."""

    name = "least_squares"
    update = "closed_form"
    regresses = True
    loss = "squared"

    bias: bool = bias_option()
    l2: float = option(0.0, "Ridge penalty (l2/2)‖w‖²; 0 gives the minimum-norm solution.", low=0)

    def rules(self) -> dict[str, Any]:
        return {"coefficient": squared_coefficient, "loss": squared_loss}

    @property
    def cut(self) -> float:
        return 0.5
