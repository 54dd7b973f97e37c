"""Littlestone's Winnow, on inputs from 0 to 1.

Weights start at 1, and it predicts 1 when w·x ≥ θ. A false negative does wᵢ ×= α^xᵢ and a false
positive wᵢ ×= α^(−xᵢ). Kernels keep the exponents, since 150 halvings underflow float32.

`winnow1` zeroes the active weights on a false positive. `balanced` keeps a second weight for each
input, which moves the opposite way and is subtracted. `doubling` trains on (x, 1 − x). Whatever the
form, the model returned is a weight for each original input and a bias.
"""

from dataclasses import dataclass
from typing import Any

from kernels.errors import InputError
from kernels.learners.base import Iterative, Task
from kernels.learners.perceptron import mistake_coefficient
from kernels.options import option
from kernels.portable import Real, inline, power, real
from kernels.rules.losses import perceptron_loss

ELIMINATED = -1e30  # an exponent whose weight is 0, and stays so


@inline
def moved_exponent(exponent: Real, coefficient: Real, x: Real) -> Real:
    return exponent + coefficient * x


@inline
def eliminated_exponent(exponent: Real, coefficient: Real, x: Real) -> Real:
    return real(ELIMINATED) if coefficient * x < real(0) else exponent + coefficient * x


@inline
def weight_of(alpha: Real, exponent: Real) -> Real:
    return power(alpha, exponent)


@dataclass(frozen=True, kw_only=True)
class Winnow(Iterative):
    """Multiplies or divides the active weights after each mistake."""

    name = "winnow"
    update = "multiplicative"
    mistake_driven = True
    bias = False

    alpha: float = option(2.0, "The factor α of each update.", above=1, high=1e6)
    theta: float | None = option(None, "The fixed threshold θ. Automatic: the number of inputs.", above=0)
    variant: str = option(
        "winnow2",
        "`winnow1` zeroes weights on a false positive; `balanced` can learn negative weights.",
        choices=("winnow2", "winnow1", "balanced"),
    )
    doubling: bool = option(False, "Train on (x, 1 − x), so that negated inputs can be learnt.")
    keep: str = option(
        "last", "The model returned, as for the perceptron.", choices=("last", "pocket", "survivor")
    )

    def check(self) -> None:
        if self.doubling and self.variant == "balanced":
            raise InputError(
                "learner.doubling=true and learner.variant=balanced both add negative weights: choose one."
            )

    def rules(self) -> dict[str, Any]:
        next_exponent = eliminated_exponent if self.variant == "winnow1" else moved_exponent
        return {"coefficient": mistake_coefficient, "loss": perceptron_loss, "next_exponent": next_exponent}

    def automatic(self, task: Task) -> dict[str, Any]:
        return super().automatic(task) | {"theta": float(task.inputs * (2 if self.doubling else 1))}
