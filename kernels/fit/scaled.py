"""Plain additive rules on sparse rows, at the cost of their non-zeros.

The weights are scale·v, so L2 changes only the scale. L1 is owed: a clock adds up its steps, and a
weight pays what has accrued since its stamp when it is next read. The sum of the iterates is
held·v + total, where `held` adds up the scales. `fold` settles all three.
"""

from collections.abc import Sequence

import numpy as np

from kernels.fit.response import FIELDS, HAS_BIAS, L1, L2, count, rate_of, respond, unit_count
from kernels.fit.rows import add_row, dot_row, fetch_weights, look_ahead, row_at, span_of
from kernels.fit.survivor import longest_survivors, note_run
from kernels.fit.trainer import Trainer
from kernels.lanes import LANES, add_to, any_lane, lanewise, load, store
from kernels.learners import Learner
from kernels.portable import Array, Real, absolute, inline, kernel, real, thread, threads
from kernels.rules.optimizers import shrink

SCALE, CLOCK, HELD = range(3)  # the rows of the ledger, which is float64

# A variant rebinds these.
AVERAGE = False
SURVIVOR = False
OWES_L1 = False
LEAST_SCALE = 1e-25


@lanewise
def _faded_scale(scale: Real, rate: Real, l2: Real) -> tuple[Real, Real]:
    """The scale after a step, and 1 if it is now too small to divide by."""
    scale = scale - scale * rate * l2
    return scale, 1.0 if absolute(scale) < LEAST_SCALE else 0.0


@lanewise
def _inverse(scale: Real) -> tuple[Real, Real]:
    inverse = real(1) / real(scale)
    return inverse, absolute(inverse)


@lanewise
def _paid(weight: Real, clock: Real, stamp: Real) -> Real:
    return shrink(weight, real(clock) - stamp)


@inline
def pay_l1(weights: Array, stamps: Array, j: int, column: int, clock: Real) -> None:
    store(weights, j, column, _paid(load(weights, j, column), clock, load(stamps, j, column)))
    store(stamps, j, column, clock)


@inline
def fold(weights: Array, stamps: Array, total: Array, ledger: Array, k: int, units: int, width: int) -> None:
    scale, clock, held = load(ledger, SCALE, k), load(ledger, CLOCK, k), load(ledger, HELD, k)
    for j in range(weights.shape[0] - 1):
        for u in range(unit_count(units)):
            column = u * width + k
            if OWES_L1:
                pay_l1(weights, stamps, j, column, clock)
                store(stamps, j, column, real(0))
            if AVERAGE:
                add_to(total, j, column, held * load(weights, j, column))
            store(weights, j, column, scale * load(weights, j, column))
    store(ledger, SCALE, k, 1.0)
    store(ledger, CLOCK, k, 0.0)
    store(ledger, HELD, k, 0.0)


@kernel
def scaled_passes(
    tiles: int,
    epochs: int,
    orders: Array,
    starts: Array,
    indices: Array,
    values: Array,
    targets: Array,
    scores: Array,
    weights: Array,
    stamps: Array,
    total: Array,
    ledger: Array,
    runs: Array,
    survivors: Array,
    settings: Array,
    units: int,
    steps_done: int,
    is_scheduled: bool,
    tally: Array,
) -> None:
    """With no epochs to make, it folds."""
    examples, batch, width, bias = orders.shape[1], scores.shape[0], settings.shape[1], weights.shape[0] - 1
    for tile in range(thread(), tiles, threads()):
        k = tile * LANES
        step = steps_done
        if epochs == 0:
            fold(weights, stamps, total, ledger, k, units, width)
        for epoch in range(epochs):
            order = orders[epoch % orders.shape[0]]
            for first in range(0, examples, batch):
                rows = min(batch, examples - first)
                rate, scale = rate_of(settings, k, step, is_scheduled), load(ledger, SCALE, k)
                for i in range(rows):
                    look_ahead(order, first + i, starts, indices, values, targets)
                    row = order[first + i]
                    start, stop = span_of(starts, row)
                    next_start, next_stop = span_of(starts, row_at(order, first + i + 1, examples))
                    for u in range(unit_count(units)):
                        column = u * width + k
                        if OWES_L1:
                            fetch_weights(stamps, column, indices, start, stop)
                            for p in range(start, stop):
                                pay_l1(weights, stamps, indices[p], column, load(ledger, CLOCK, k))
                        score = scale * dot_row(weights, column, indices, values, start, stop)
                        store(scores, i, column, score + load(weights, bias, column))
                        fetch_weights(weights, column, indices, next_start, next_stop)
                    label, weight = targets[row, 0], targets[row, 1]
                    share = weight / real(rows) * rate
                    cost, wrong, moved = respond(scores, i, k, units, width, label, share, settings)
                    count(tally, epoch * FIELDS, k, weight * cost, wrong, weight * moved)
                    if SURVIVOR:
                        note_run(runs, survivors, weights, k, units, width, weight * moved)

                scale, is_tiny = _faded_scale(scale, rate, load(settings, L2, k))
                store(ledger, SCALE, k, scale)
                if any_lane(is_tiny):
                    fold(weights, stamps, total, ledger, k, units, width)
                inverse, size = _inverse(load(ledger, SCALE, k))
                for u in range(unit_count(units)):
                    column = u * width + k
                    for i in range(rows):
                        move = load(scores, i, column)
                        if any_lane(move):
                            start, stop = span_of(starts, order[first + i])
                            add_row(weights, column, indices, values, start, stop, inverse * move)
                            add_to(weights, bias, column, load(settings, HAS_BIAS, k) * move)
                            if AVERAGE:
                                missed = (0.0 - load(ledger, HELD, k)) * inverse * move
                                add_row(total, column, indices, values, start, stop, missed)
                    if AVERAGE:
                        add_to(total, bias, column, load(weights, bias, column))
                if OWES_L1:
                    add_to(ledger, CLOCK, k, size * rate * load(settings, L1, k))
                if AVERAGE:
                    add_to(ledger, HELD, k, load(ledger, SCALE, k))
                step += 1


class Scaled(Trainer):
    """It takes L1 or an average, but not both."""

    least_for_vectors = 2

    def prepare(self, learners: Sequence[Learner]) -> None:
        keep, layout = self.learner.keep, self.layout
        self._owes_l1 = bool(self.table[L1].any())
        self._has_debts = self._owes_l1 or bool(self.table[L2].any()) or keep == "average"
        self._is_folded = True
        self.allocate_models()
        self.allocate("stamps", self._owes_l1)
        self.allocate("survivors", keep == "survivor")
        self.state["scores"] = layout.zeros(self.batch)
        self.state |= {"ledger": layout.zeros(3, np.float64), "runs": layout.zeros(2, np.float64)}
        self.state["ledger"][SCALE] = 1
        self._rows = self.examples.sparse_on(self.backend, self.real)
        # held·v and total nearly cancel once the scale is small.
        least = {"LEAST_SCALE": 1e-2} if keep == "average" else {}
        flags = {"OWES_L1": self._owes_l1, "SURVIVOR": keep == "survivor"}
        self._passes = self.backend.bind(scaled_passes, **self.names, **flags, **least)

    def make_passes(self, orders: Array, epochs: int) -> Array:
        tally = self.new_tally(max(epochs, 1))
        names = ("scores", "weights", "stamps", "total", "ledger", "runs", "survivors")
        self._passes(
            *(self.layout.tiles, epochs, orders, *self._rows, self.targets),
            *(self.state[name] for name in names),
            *(self.settings, self.layout.units, self.steps, self.is_scheduled, tally),
        )
        self._is_folded = epochs == 0 or not self._has_debts
        return tally

    def current(self) -> Array:
        if not self._is_folded:
            self.make_passes(self.backend.xp.zeros((1, 1), np.uint32), 0)
        return self.state["weights"]

    def kept(self) -> Array:
        current = self.current()
        if self.learner.keep == "survivor":
            return longest_survivors(self.layout, self.state["runs"], self.state["survivors"], current)
        return super().kept()

    def glimpse(self, rows: Array) -> Array:
        if self._owes_l1:
            return super().glimpse(rows)
        seen = self.layout.view(self.state["weights"][rows])
        seen[:-1] *= self.state["ledger"][SCALE, : self.layout.models].astype(self.real)
        return seen
