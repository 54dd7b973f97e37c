"""A numeric label on one scale, so that gradient descent learns prices and dates as well as small numbers.

The objective stays that of the label's own units. Descent starts from the mean in place of 0, and adaptive
steps and `tol` are measured in standard deviations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernels.fit import Examples, Fit
from kernels.learners import Learner
from pipeline.data.options import DataOptions, LabelledData


def scales_label(options: DataOptions) -> bool:
    return isinstance(options, LabelledData) and options.scale != "none"


@dataclass(frozen=True)
class Target:
    """A learner sees (label − centre) / scale. The default changes nothing."""

    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, learner: Learner, train: Examples) -> "Target":
        descends = learner.loss == "squared" and learner.update != "closed_form"
        if train.classes or not descends or learner.activation == "logistic":
            return cls()
        # Only a linear unit's bias can take the centre back. A ReLU unit can still take the scale.
        can_centre = learner.bias and learner.activation == "identity"
        centre = float(np.average(train.y, weights=train.weights)) if can_centre else 0.0
        spread = float(np.sqrt(np.average((train.y - centre) ** 2, weights=train.weights)))
        return cls(centre, spread if spread > 4 * np.finfo(float).eps * abs(centre) else 1.0)

    def examples(self, examples: Examples) -> Examples:
        if self == Target():
            return examples
        X, y, weights = examples.X, examples.y, examples.weights
        return examples.cached(self, lambda: Examples(X, (y - self.centre) / self.scale, 0, weights))

    def learners(self, learners: Sequence[Learner]) -> list[Learner]:
        """The loss and the L2 penalty shrink by scale², and the L1 penalty only by scale."""
        return [each.replaced(l1=each.l1 / self.scale) if each.l1 else each for each in learners]

    def restored(self, fitted: Fit) -> Fit:
        """Models and curves in the label's own units."""
        if self == Target():
            return fitted
        return replace(
            fitted,
            weights=fitted.weights * self.scale,
            bias=fitted.bias * self.scale + self.centre,
            curve_loss=self.metric("loss", fitted.curve_loss),
            curve_val_loss=self.metric("loss", fitted.curve_val_loss),
        )

    def metric(self, name: str, values: Any) -> Any:
        """A metric in the label's own units."""
        with np.errstate(over="ignore"):
            return values * self.scale**2 if name in ("loss", "mse") else values
