"""When gradient descent has converged, and when a model has diverged."""

import sys
from typing import Any

import numpy as np

from kernels.fit.examples import Examples
from kernels.fit.response import BETA1, DECAY, HAS_BIAS, L1, L2, LR, PLANNED, SCHEDULE
from kernels.fit.scoring import measure
from kernels.fit.trainer import Trainer
from kernels.learners import Learner
from kernels.portable import Array
from kernels.rules.optimizers import ADAPTIVE
from kernels.rules.schedules import step_size

WATCHED_INPUTS = 255
_LARGEST = sys.float_info.max  # so that an infinite loss is above every ceiling


def loss_ceilings(learner: Learner, examples: Examples) -> tuple[float, float]:
    """The running loss above which a model has blown up: in any epoch, and in its last one.

    Both are multiples of the loss at the start. Mistake-driven weights grow only linearly.
    """
    if not learner.loss:
        return _LARGEST, _LARGEST
    if learner.loss != "squared":
        start = float(max(examples.classes - 1, 1))
        return 1e12 * start, 1e5 * start
    output = 0.5 if learner.activation == "logistic" else 0.0
    if examples.classes > 2:
        start = (1 - output) ** 2 + (examples.classes - 1) * output**2
    else:
        start = float(np.average((examples.y - output) ** 2, weights=examples.weights))
    # On a quadratic, plain descent with a stable step never rises above its start.
    is_monotone = (
        learner.batch_size == 0 and learner.optimizer == "plain" and learner.activation == "identity"
    )
    return min(1e12 * start, _LARGEST), (1.001 if is_monotone else 100) * start


class GradientWatch:
    """The mean of the recent gradients is the trigger, and the full gradient the proof.

    The mean comes free, from how far the weights have moved since the last look, and a few hundred
    of them are enough to estimate its norm. It also vanishes in any bounded oscillation, hence
    the proof. That costs a pass, so after failing it a model waits a quarter of its age.
    """

    def __init__(self, trainer: Trainer, tolerances: np.ndarray) -> None:
        self._trainer, self._tolerances = trainer, tolerances
        self._due = np.zeros(len(tolerances))  # the epoch from which a proof may be tried
        rows, stands_for = trainer.examples.cached("watched", lambda: _watched_rows(trainer.examples))
        self._rows = trainer.backend.xp.asarray(rows)
        self._stands_for = stands_for.repeat(trainer.layout.units).astype(trainer.real)
        self._schedules = set(trainer.table[SCHEDULE].tolist()) - {0}
        self._steps = 0
        self._seen = np.zeros((len(rows), trainer.layout.units, len(tolerances)), trainer.real)

    def retain(self, models: np.ndarray) -> None:
        self._tolerances, self._due = self._tolerances[models], self._due[models]
        self._seen = self._seen[:, :, models]

    def suspects(self, starts_afresh: bool) -> np.ndarray:
        """Which models are worth a proof. Gradients are recent since the last call that started afresh."""
        trainer = self._trainer
        is_small = self._recent_norms(starts_afresh) < self._tolerances
        if np.count_nonzero(is_small):
            is_small &= (self._due <= trainer.epochs) | (trainer.steps == trainer.table[PLANNED])
        return is_small

    def converged(self, suspects: np.ndarray) -> np.ndarray:
        """Those of these models that pass the proof."""
        self._due[suspects] = 1.25 * self._trainer.epochs
        return suspects[_full_norms(self._trainer, suspects) < self._tolerances[suspects]]

    def _recent_norms(self, starts_afresh: bool) -> np.ndarray:
        trainer, table = self._trainer, self._trainer.table
        seen = trainer.backend.to_host(trainer.glimpse(self._rows))
        moves, steps = seen - self._seen, trainer.steps - self._steps
        rates = table[LR]
        for schedule in self._schedules:
            midway = step_size(schedule, table[LR], table[DECAY], trainer.steps - steps / 2, table[PLANNED])
            rates = np.where(table[SCHEDULE] == schedule, midway, rates)
        moves *= moves
        if trainer.learner.optimizer in ADAPTIVE:
            moves *= trainer.backend.to_host(trainer.second_moments(self._rows))
        elif trainer.learner.optimizer != "plain":
            rates = rates / (1 - table[BETA1])
        if starts_afresh:
            self._seen, self._steps = seen, trainer.steps
        return np.sqrt(self._stands_for @ moves.reshape(-1, len(rates))) / (rates * steps)


def _watched_rows(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the inputs, then the bias, and for how many weights each one stands."""
    inputs, share = np.arange(examples.inputs), 1.0
    if examples.inputs > WATCHED_INPUTS and examples.is_sparse and examples.entries:
        indices = examples.X.indices
        inputs = np.unique(indices[:: -(-len(indices) // WATCHED_INPUTS)])
        share = np.bincount(indices)[inputs].sum() / len(indices)
    elif examples.inputs > WATCHED_INPUTS:
        inputs = inputs[:: -(-examples.inputs // WATCHED_INPUTS)]
        share = len(inputs) / examples.inputs
    return np.append(inputs, examples.inputs), np.append(np.full(len(inputs), 1 / share), 1)


def _full_norms(trainer: Trainer, suspects: np.ndarray) -> np.ndarray:
    """The norm of the objective's least subgradient, at the models that would be returned."""
    xp: Any = trainer.backend.xp
    layout = trainer.layout.narrowed(len(suspects))
    models: Array = trainer.layout.select(trainer.kept(), suspects)
    settings = layout.per_model(trainer.table[:, suspects])
    gradient = measure(trainer.learner, layout, settings, models, trainer.examples, gradient=True).gradient
    l1, l2, has_bias = (settings[row, : len(suspects)] for row in (L1, L2, HAS_BIAS))
    weights = layout.view(models)[:-1]
    slopes = gradient[:-1] + l2 * weights
    if trainer.table[L1].any():
        slopes = xp.where(weights == 0, xp.maximum(xp.abs(slopes) - l1, 0), slopes + l1 * xp.sign(weights))
    squares = (slopes * slopes).sum(axis=(0, 1)) + has_bias * (gradient[-1] * gradient[-1]).sum(axis=0)
    return np.sqrt(trainer.backend.to_host(squares))
