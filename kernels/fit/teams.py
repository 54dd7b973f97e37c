"""A team for each model, by `kernels.online`: for a few models on a CPU, and for single steps on a GPU."""

from collections.abc import Sequence

import numpy as np

from kernels.fit.response import FIELDS, LOSS, MISTAKES, UPDATES
from kernels.fit.trainer import Trainer
from kernels.learners import Learner
from kernels.online import Models
from kernels.online import layout as online
from kernels.portable import Array


class Teams(Trainer):
    least_for_vectors = 3

    def prepare(self, learners: Sequence[Learner]) -> None:
        examples, backend = self.examples, self.backend
        task = examples.task(with_norm=False)
        self._models = Models(
            learners, task, dtype=self.real, backend=backend, rows=examples.rows, track_loss=True
        )
        self._X = examples.dense_on(backend, self.real)
        self._y, weights = examples.cached(("columns", backend, self.real), lambda: self.targets.T.copy())
        self._weights = None if examples.weights is None else weights

    def make_passes(self, orders: Array, epochs: int) -> Array:
        models, xp = self._models, self.backend.xp
        # Without an order, a CPU fetches the rows ahead by itself, and faster.
        orders = orders.astype(np.int64) if self.is_shuffled else [None]
        totals = xp.zeros((epochs + 1, FIELDS, self.layout.width))
        for epoch in range(epochs + 1):
            if epoch:
                order = orders[(epoch - 1) % len(orders)]
                models.learn(
                    self._X, self._y, order=order, weights=self._weights, pass_rows=self.examples.rows
                )
            totals[epoch, LOSS, : models.count] = models.losses
            totals[epoch, MISTAKES, : models.count] = models.tallies[:, online.MISTAKES]
            totals[epoch, UPDATES, : models.count] = models.tallies[:, online.UPDATES]
            models.losses.fill(0)
        totals[1:, MISTAKES:] -= totals[:-1, MISTAKES:].copy()
        return totals[1:]

    def _matrix(self, rows: Array) -> Array:
        matrix = self.layout.zeros(self.examples.inputs + 1)
        view = self.layout.view(matrix)
        view[:-1], view[-1] = (part.T for part in self._models.split(rows))
        return matrix

    def current(self) -> Array:
        return self._matrix(self._models.state[:, online.WEIGHTS])

    def kept(self) -> Array:
        return self._matrix(self._models.kept_rows())

    def second_moments(self, rows: Array) -> Array:
        return self.layout.view(self._matrix(self._models.state[:, online.SECOND])[rows])

    def retain(self, models: np.ndarray) -> None:
        super().retain(models)
        self._models.retain(models)
