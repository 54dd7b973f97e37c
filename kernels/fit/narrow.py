"""Batches of dense rows for too few models to fill a vector, on a CPU.

Models take turns. The lanes hold inputs in the products and the step, and examples in the response.
A unit's weights are followed by one more vector, with its bias in every lane.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernels.fit.response import FIELDS, HAS_BIAS, L1, L2, LOSS, MISTAKES, rate_of, respond, unit_count
from kernels.fit.rows import row_at
from kernels.fit.stepping import moment_settings, take_step
from kernels.fit.trainer import Trainer
from kernels.lanes import LANES, Layout, add_to, lane_sum, lanewise, load, prefetch, store
from kernels.learners import Learner
from kernels.portable import Array, Real, inline, kernel, real

ROWS = 32  # of a batch at a time
LABEL, WEIGHT = range(2)  # the rows of `answers`, which has a column for each example
WEIGHTS, SQUARES = 1, 3  # among a model's planes: its moves, its weights and its two moments


@lanewise
def _present(weight: Real) -> tuple[Real, Real]:
    """The weight, and 1 for an example. A negative weight marks a lane without one."""
    return real(0) if weight < real(0) else weight, real(0) if weight < real(0) else real(1)


@inline
def _four_rows(order: Array, i: int, stop: int) -> tuple[int, int, int, int]:
    return (
        row_at(order, i, stop),
        row_at(order, i + 1, stop),
        row_at(order, i + 2, stop),
        row_at(order, i + 3, stop),
    )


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
    for k in range(at, at + stop - start, LANES):
        add_to(scores, 0, k, load(weights, u, X.shape[1]))


@inline
def _add(moves: Array, u: int, scores: Array, at: int, X: Array, order: Array, start: int, stop: int) -> None:
    """Meanwhile it fetches the rows that come next."""
    width = X.shape[1]
    for i in range(start, stop, 4):
        r0, r1, r2, r3 = _four_rows(order, i, stop)
        f0, f1, f2, f3 = _four_rows(order, i + stop - start, len(X))
        n = at + i - start
        c0, c1, c2, c3 = scores[0, n], scores[0, n + 1], scores[0, n + 2], scores[0, n + 3]
        for p in range(0, width, LANES):
            first, second = (
                c0 * load(X, r0, p) + c1 * load(X, r1, p),
                c2 * load(X, r2, p) + c3 * load(X, r3, p),
            )
            add_to(moves, u, p, first + second)
            prefetch(X, f0 * width + p)
            prefetch(X, f1 * width + p)
            prefetch(X, f2 * width + p)
            prefetch(X, f3 * width + p)
    for k in range(at, at + stop - start, LANES):
        add_to(moves, u, width, load(scores, 0, k))


@inline
def read_answers(answers: Array, targets: Array, order: Array, start: int, stop: int) -> None:
    for k in range(0, ROWS, LANES):
        store(answers, WEIGHT, k, real(-1))
    for i in range(start, stop):
        row, n = order[np.uint64(i)], np.uint64(i - start)
        answers[LABEL, n], answers[WEIGHT, n] = targets[row, 0], targets[row, 1]


@inline
def respond_to_answers(
    scores: Array, answers: Array, rows: int, settings: Array, units: int, tally: Array, epoch: int
) -> None:
    costs, wrongs = real(0), real(0)
    for k in range(0, rows, LANES):
        weight, is_example = _present(load(answers, WEIGHT, k))
        cost, wrong, _ = respond(scores, 0, k, units, ROWS, load(answers, LABEL, k), weight, settings)
        costs += weight * cost
        wrongs += is_example * wrong
    tally[epoch * FIELDS + LOSS] += lane_sum(costs)
    tally[epoch * FIELDS + MISTAKES] += lane_sum(wrongs)


@kernel
def narrow_passes(
    epochs: int,
    orders: Array,
    X: Array,
    targets: Array,
    answers: Array,
    scores: Array,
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
                read_answers(answers, targets, order, start, stop)
                for u in range(unit_count(units)):
                    _score(scores, u * ROWS, X, order, start, stop, weights, u)
                respond_to_answers(scores, answers, stop - start, settings, units, tally, epoch)
                for u in range(unit_count(units)):
                    _add(moves, u, scores, u * ROWS, X, order, start, stop)
            rate, share = rate_of(settings, 0, step, is_scheduled), real(-1) / real(end - begin)
            b1, b2, fix1, fix2 = moment_settings(settings, 0, step)
            for u in range(unit_count(units)):
                store(moves, u, X.shape[1], settings[HAS_BIAS, 0] * lane_sum(load(moves, u, X.shape[1])))
                for p in range(0, moves.shape[1], LANES):
                    slope, is_penalised = share * load(moves, u, p), real(p < X.shape[1])
                    l1, l2 = is_penalised * load(settings, L1, 0), is_penalised * load(settings, L2, 0)
                    take_step(weights, first, second, total, u, p, slope, rate, l1, l2, b1, b2, fix1, fix2)
                    store(moves, u, p, real(0))
            step += 1


class Narrow(Trainer):
    kernel = staticmethod(narrow_passes)

    def prepare(self, learners: Sequence[Learner]) -> None:
        models = len(learners)
        # Rows fill the longest vectors, however few the models.
        layout = Layout.of(self.backend, self.real, models, self.layout.units)
        self.names |= self.optimizer_names() | layout.names
        self._X = self.examples.cached(
            ("in whole vectors", self.real), lambda: self._in_whole_vectors(layout)
        )
        self._answers = layout.row_block(2, ROWS)
        # Each model has its own scores, since a diverged one leaves NaN in the lanes without an example.
        self._scores = layout.row_block(models, layout.units * ROWS)
        planes = layout.row_block(models * 4 * layout.units, self._X.shape[1] + layout.lanes)
        self._planes = planes.reshape(models, 4, layout.units, -1)
        self._totals = np.zeros(self._planes[:, WEIGHTS].shape)
        self._tiles = np.repeat(self.table.T[:, :, None], ROWS, axis=2).astype(self.real)
        self._columns = np.append(np.arange(self.examples.inputs), self._X.shape[1])
        self._passes = self.backend.bind(self.kernel, **self.names)
        self._list_arguments()

    def _list_arguments(self) -> None:
        shared = self._X, self.targets, self._answers
        self._arguments = [
            (*shared, self._scores[k : k + 1], *self._planes[k], self._totals[k], self._tiles[k])
            for k in range(self.layout.models)
        ]

    def _in_whole_vectors(self, layout: Layout) -> Array:
        X = layout.row_block(self.examples.rows, self.examples.inputs)
        X[:, : self.examples.inputs] = self.examples.X
        return X

    def make_passes(self, orders: Array, epochs: int) -> Array:
        tally = np.zeros((self.layout.width, epochs * FIELDS))
        steps = self.layout.units, self.batch, self.steps, self.is_scheduled
        for k, arguments in enumerate(self._arguments):
            self._passes(epochs, orders, *arguments, *steps, tally[k])
        return tally.T

    def _rows(self, plane: Array, rows: Any) -> Array:
        return plane[: self.layout.models].take(self._columns[rows], axis=2).T

    def _matrix(self, plane: Array) -> Array:
        matrix = self.layout.zeros(self.examples.inputs + 1)
        self.layout.view(matrix)[...] = self._rows(plane, slice(None))
        return matrix

    def current(self) -> Array:
        return self._matrix(self._planes[:, WEIGHTS])

    def kept(self) -> Array:
        return self._matrix(self._totals / self.steps) if self.learner.keep == "average" else self.current()

    def glimpse(self, rows: Array) -> Array:
        return self._rows(self._planes[:, WEIGHTS], rows)

    def second_moments(self, rows: Array) -> Array:
        return self._rows(self._planes[:, SQUARES], rows)

    def retain(self, models: np.ndarray) -> None:
        super().retain(models)
        for own in (self._scores, self._planes, self._totals, self._tiles):
            own[: len(models)] = own[models]  # in place, so that they stay aligned
        self._list_arguments()
