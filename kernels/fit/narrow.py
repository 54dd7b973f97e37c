"""Batches of dense rows for too few models to fill a vector, on a CPU.

Models take turns. The lanes hold inputs in the products and the step, and examples in the response.
Each row ends in a constant input, whose weight is the bias.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernels.fit.response import FIELDS, L1, L2, LOSS, MISTAKES, rate_of, respond, unit_count
from kernels.fit.stepping import moment_settings, take_step
from kernels.fit.trainer import Trainer
from kernels.lanes import LANES, add_to, lane_sum, lanewise, load, store
from kernels.learners import Learner
from kernels.portable import Array, Real, inline, kernel, real

ROWS = 32  # of a batch at a time
LABEL, WEIGHT = range(2)  # the rows of `answers`, which has a column for each example


@lanewise
def _present(weight: Real) -> tuple[Real, Real]:
    """The weight, and 1 for an example. A negative weight marks a lane without one."""
    return real(0) if weight < real(0) else weight, real(0) if weight < real(0) else real(1)


@inline
def _four_rows(order: Array, i: int, stop: int) -> tuple[int, int, int, int]:
    return order[i], order[min(i + 1, stop - 1)], order[min(i + 2, stop - 1)], order[min(i + 3, stop - 1)]


@inline
def _score(
    scores: Array, at: int, X: Array, order: Array, start: int, stop: int, weights: Array, u: int
) -> None:
    for i in range(start, stop, 4):
        r0, r1, r2, r3 = _four_rows(order, i, stop)
        s0, s1, s2, s3 = real(0), real(0), real(0), real(0)
        for p in range(0, X.shape[1], LANES):
            w = load(weights, u, p)
            s0 += w * load(X, r0, p)
            s1 += w * load(X, r1, p)
            s2 += w * load(X, r2, p)
            s3 += w * load(X, r3, p)
        n = at + i - start
        scores[0, n], scores[0, n + 1] = lane_sum(s0), lane_sum(s1)
        scores[0, n + 2], scores[0, n + 3] = lane_sum(s2), lane_sum(s3)


@inline
def _add(moves: Array, u: int, scores: Array, at: int, X: Array, order: Array, start: int, stop: int) -> None:
    for i in range(start, stop, 4):
        r0, r1, r2, r3 = _four_rows(order, i, stop)
        n = at + i - start
        c0, c1, c2, c3 = scores[0, n], scores[0, n + 1], scores[0, n + 2], scores[0, n + 3]
        for p in range(0, X.shape[1], LANES):
            add_to(
                moves,
                u,
                p,
                (c0 * load(X, r0, p) + c1 * load(X, r1, p)) + (c2 * load(X, r2, p) + c3 * load(X, r3, p)),
            )


@kernel
def narrow_passes(
    epochs: int,
    orders: Array,
    X: Array,
    targets: Array,
    answers: Array,
    scores: Array,
    is_penalised: Array,
    moves: Array,
    weights: Array,
    first: Array,
    second: Array,
    total: Array,
    settings: Array,
    units: int,
    batch: int,
    step: int,
    is_scheduled: bool,
    tally: Array,
) -> None:
    """One model. Its matrices have a row for each unit, and its settings fill a whole tile."""
    for epoch in range(epochs):
        order = orders[epoch % len(orders)]
        for begin in range(0, len(X), batch):
            end = min(begin + batch, len(X))
            for start in range(begin, end, ROWS):
                stop = min(start + ROWS, end)
                for k in range(0, ROWS, LANES):
                    store(answers, WEIGHT, k, real(-1))
                for i in range(start, stop):
                    answers[LABEL, i - start], answers[WEIGHT, i - start] = (
                        targets[order[i], 0],
                        targets[order[i], 1],
                    )
                for u in range(unit_count(units)):
                    _score(scores, u * ROWS, X, order, start, stop, weights, u)
                costs, wrongs = real(0), real(0)
                for k in range(0, stop - start, LANES):
                    weight, is_example = _present(load(answers, WEIGHT, k))
                    cost, wrong, _ = respond(
                        scores, 0, k, units, ROWS, load(answers, LABEL, k), weight, settings
                    )
                    costs += weight * cost
                    wrongs += is_example * wrong
                tally[epoch * FIELDS + LOSS] += lane_sum(costs)
                tally[epoch * FIELDS + MISTAKES] += lane_sum(wrongs)
                for u in range(unit_count(units)):
                    _add(moves, u, scores, u * ROWS, X, order, start, stop)
            rate, share = rate_of(settings, 0, step, is_scheduled), real(-1) / real(end - begin)
            b1, b2, fix1, fix2 = moment_settings(settings, 0, step)
            for u in range(unit_count(units)):
                for p in range(0, X.shape[1], LANES):
                    slope, mask = share * load(moves, u, p), load(is_penalised, 0, p)
                    l1, l2 = mask * load(settings, L1, 0), mask * load(settings, L2, 0)
                    take_step(weights, first, second, total, u, p, slope, rate, l1, l2, b1, b2, fix1, fix2)
                    store(moves, u, p, real(0))
            step += 1


class Narrow(Trainer):
    def prepare(self, learners: Sequence[Learner]) -> None:
        layout, inputs = self.layout, self.examples.inputs
        self.names |= self.optimizer_names()
        self._X = self.examples.cached(("with a constant", self.learner.bias, self.real), self._with_constant)
        self._is_penalised = layout.row_block(1, inputs + 1)
        self._is_penalised[0, :inputs] = 1
        self._own = [self._new_model(column) for column in self.table.T]
        self._passes = self.backend.bind(narrow_passes, **self.names)

    def _with_constant(self) -> Array:
        examples = self.examples
        X = self.layout.row_block(examples.rows, examples.inputs + 1)
        X[:, : examples.inputs], X[:, examples.inputs] = examples.X, self.learner.bias
        return X

    def _new_model(self, settings: np.ndarray) -> dict[str, Array]:
        layout, shape = self.layout, (self.layout.units, self.examples.inputs + 1)
        own = {"answers": layout.row_block(2, ROWS), "scores": layout.row_block(1, layout.units * ROWS)}
        own |= {"is_penalised": self._is_penalised}
        own |= {name: layout.row_block(*shape) for name in ("moves", "weights", "first", "second")}
        own["total"] = np.zeros(own["weights"].shape)
        own["settings"] = np.repeat(settings[:, None], ROWS, axis=1).astype(self.real)
        return own

    def make_passes(self, orders: Array, epochs: int) -> Array:
        tally = np.zeros((self.layout.width, epochs * FIELDS))
        for own, row in zip(self._own, tally, strict=False):
            self._passes(
                *(epochs, orders, self._X, self.targets, *own.values()),
                *(self.layout.units, self.batch, self.steps, self.is_scheduled, row),
            )
        return tally.T

    def _matrix(self, name: str, scale: Any = 1) -> Array:
        matrix = self.layout.zeros(self.examples.inputs + 1)
        for k, own in enumerate(self._own):
            self.layout.view(matrix)[:, :, k] = scale * own[name][:, : len(matrix)].T
        return matrix

    def current(self) -> Array:
        return self._matrix("weights")

    def kept(self) -> Array:
        return self._matrix("total", 1 / self.steps) if self.learner.keep == "average" else self.current()

    def second_moments(self, rows: Array) -> Array:
        return self.layout.view(self._matrix("second")[rows])

    def retain(self, models: np.ndarray) -> None:
        super().retain(models)
        self._own = [self._own[k] for k in models]
