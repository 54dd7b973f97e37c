"""What training returns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernels.learners import saved_units

TRANSPOSED_INPUTS = 2048  # at a time: a transpose is quick while its piece stays in the cache
STATUSES = ("converged", "max_epochs", "diverged")
_STATUS_OF_REASON = {
    "clean_pass": "converged",
    "small_gradient": "converged",
    "patience": "converged",
    "closed_form": "converged",
    "epoch_limit": "max_epochs",
    "not_finite": "diverged",
    "blew_up": "diverged",
}
REASONS = tuple(_STATUS_OF_REASON)
CLEAN_PASS, SMALL_GRADIENT, PATIENCE, CLOSED_FORM, EPOCH_LIMIT, NOT_FINITE, BLEW_UP = range(len(REASONS))
_STATUS_CODES = np.array([STATUSES.index(status) for status in _STATUS_OF_REASON.values()], np.int8)


@dataclass
class Fit:
    """K models. A diverged model's weights and bias are NaN. Curves are NaN where nothing was measured."""

    weights: np.ndarray  # [K, units, d], with one unit for a number or two classes
    bias: np.ndarray  # [K, units]
    reason: np.ndarray  # [K], indexing REASONS
    epochs: np.ndarray  # [K]
    mistakes: np.ndarray  # [K], over all epochs
    curve_epochs: np.ndarray  # [P]
    curve_loss: np.ndarray  # [K, P]: each example's loss just before it was learnt, averaged over the epoch
    curve_mistakes: np.ndarray  # [K, P], counted in the same way
    curve_val_loss: np.ndarray  # [K, P], of the model at the epoch's end
    curve_val_error: np.ndarray  # [K, P]

    @classmethod
    def blank(cls, models: int, classes: int, inputs: int, curve_epochs: np.ndarray) -> Self:
        units = saved_units(classes)
        return cls(
            np.zeros((models, units, inputs)),
            np.zeros((models, units)),
            np.full(models, EPOCH_LIMIT, np.int8),
            np.zeros(models, np.int64),
            np.zeros(models, np.int64),
            curve_epochs,
            *np.full((4, models, len(curve_epochs)), np.nan),
        )

    def take_models(self, index: np.ndarray, models: np.ndarray) -> np.ndarray:
        """Copies [inputs + 1, units, models], the biases last, to these places. Says which are finite."""
        if models.shape[1] > self.weights.shape[1]:  # two classes under softmax
            models = models[:, 1:].astype(np.float64) - models[:, :1]
        self.bias[index] = models[-1].T
        sums = models[-1].sum(axis=0, dtype=np.float64)
        for start in range(0, len(models) - 1, TRANSPOSED_INPUTS):
            rows = slice(start, min(start + TRANSPOSED_INPUTS, len(models) - 1))
            self.weights[index, :, rows] = piece = np.ascontiguousarray(models[rows].T, np.float64)
            sums += piece.sum(axis=(1, 2))
        return np.isfinite(sums)

    @property
    def status(self) -> np.ndarray:
        """[K], indexing STATUSES."""
        return _STATUS_CODES[self.reason]
