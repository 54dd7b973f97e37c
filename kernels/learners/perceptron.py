"""Rosenblatt's perceptron, with a moving threshold θ = −bias.

It starts at zero and predicts 1 when w·x ≥ θ. A false negative does w += x, θ −= 1, and a false
positive does w −= x, θ += 1. It has no step size: from a zero start that would change no prediction.
"""

from dataclasses import dataclass
from typing import Any

from kernels.learners.base import Iterative, bias_option
from kernels.options import option
from kernels.portable import Real, inline, real
from kernels.rules.losses import perceptron_loss, sign_of

JUST_ABOVE_ZERO = 1e-30  # as a cut, it turns ≥ 0 into > 0 in both float types


@inline
def mistake_coefficient(score: Real, label: Real, margin: Real) -> Real:
    """+1 on a false negative and −1 on a false positive, where a tie predicts 1."""
    return label - (real(1) if score >= sign_of(label) * margin else real(0))


@inline
def tie_updating_coefficient(score: Real, label: Real, margin: Real) -> Real:
    return sign_of(label) if sign_of(label) * score <= margin else real(0)


@dataclass(frozen=True, kw_only=True)
class Perceptron(Iterative):
    """Adds or subtracts the example after each mistake."""

    name = "perceptron"
    mistake_driven = True

    bias: bool = bias_option()
    margin: float = option(0.0, "Also update when the score is right by less than this.", low=0)
    ties: str = option(
        "positive",
        "A score of exactly 0 predicts 1, or, as in scikit-learn, predicts 0 and always updates.",
        choices=("positive", "sklearn"),
    )
    keep: str = option(
        "last",
        "The model returned: the last, the average over all steps, the one with the fewest training "
        "errors at the end of a pass (`pocket`), or the one with the longest run of right answers.",
        choices=("last", "average", "pocket", "survivor"),
    )

    def rules(self) -> dict[str, Any]:
        coefficient = tie_updating_coefficient if self.ties == "sklearn" else mistake_coefficient
        return {"coefficient": coefficient, "loss": perceptron_loss}

    @property
    def cut(self) -> float:
        return JUST_ABOVE_ZERO if self.ties == "sklearn" else 0.0
