"""Any optimiser, a step at a time: on single dense rows, and on sparse batches."""

from collections.abc import Sequence

from kernels.fit.response import FIELDS, HAS_BIAS, L1, L2, count, rate_of, respond, unit_count
from kernels.fit.rows import add_row, dot_row, fetch_dense_row, fetch_weights, look_ahead, row_at, span_of
from kernels.fit.stepping import moment_settings, stepped, take_step
from kernels.fit.trainer import Trainer, batch_rows
from kernels.lanes import LANES, lanewise, load, store
from kernels.learners import Learner
from kernels.portable import Array, Real, inline, kernel, real, thread, threads

LAZY = False


@kernel
def dense_passes(
    tiles: int,
    epochs: int,
    orders: Array,
    X: Array,
    targets: Array,
    scores: Array,
    weights: Array,
    first: Array,
    second: Array,
    total: Array,
    settings: Array,
    units: int,
    steps_done: int,
    is_scheduled: bool,
    tally: Array,
) -> None:
    """One sweep over the weights both takes a step and scores the next example."""
    examples, inputs, width = X.shape[0], X.shape[1], settings.shape[1]
    for tile in range(thread(), tiles, threads()):
        k = tile * LANES
        l1, l2 = load(settings, L1, k), load(settings, L2, k)
        free = real(0) * l1
        for epoch in range(epochs):
            order = orders[epoch % orders.shape[0]]
            for u in range(unit_count(units)):
                score = load(weights, inputs, u * width + k)
                for j in range(inputs):
                    score += X[order[0], j] * load(weights, j, u * width + k)
                store(scores, 0, u * width + k, score)
            for i in range(examples):
                row, following = order[i], row_at(order, i + 1, examples)
                fetch_dense_row(X, targets, order, i + 3)
                label, weight = targets[row, 0], targets[row, 1]
                cost, wrong, moved = respond(scores, 0, k, units, width, label, -weight, settings)
                count(tally, epoch * FIELDS, k, weight * cost, wrong, moved)
                step = steps_done + epoch * examples + i
                rate = rate_of(settings, k, step, is_scheduled)
                b1, b2, fix1, fix2 = moment_settings(settings, k, step)
                for u in range(unit_count(units)):
                    at = u * width + k
                    slope = load(scores, 0, at)
                    own = slope * load(settings, HAS_BIAS, k)
                    score = take_step(
                        weights, first, second, total, inputs, at, own, rate, free, free, b1, b2, fix1, fix2
                    )
                    for j in range(inputs):
                        own = X[row, j] * slope
                        after = take_step(
                            weights, first, second, total, j, at, own, rate, l1, l2, b1, b2, fix1, fix2
                        )
                        score += X[following, j] * after
                    store(scores, 0, at, score)


@lanewise
def _elapsed(clock: Real, stamp: Real) -> Real:
    return real(clock) - stamp


@lanewise
def _if_moving(slope: Real, rate: Real, clock: Real, stamp: Real) -> tuple[Real, Real]:
    """The rate and the new stamp. A weight with no gradient waits, and catches up later."""
    return real(0) if slope == real(0) else rate, stamp if slope == real(0) else real(clock)


@inline
def catch_up(
    weights: Array, second: Array, stamps: Array, j: int, at: int, clock: Real, l1: Real, l2: Real
) -> None:
    """AdaGrad's steps since the stamp had no gradient here, so they are one step of their summed rates."""
    rate, none = _elapsed(clock, load(stamps, j, at)), real(0)
    weight, _, _ = stepped(
        load(weights, j, at), none, none, load(second, j, at), rate, l1, l2, none, none, none, none
    )
    store(weights, j, at, weight)
    store(stamps, j, at, clock)


@kernel
def sparse_passes(
    tiles: int,
    epochs: int,
    orders: Array,
    starts: Array,
    indices: Array,
    values: Array,
    targets: Array,
    scores: Array,
    slopes: Array,
    stamps: Array,
    weights: Array,
    first: Array,
    second: Array,
    total: Array,
    settings: Array,
    units: int,
    steps_done: int,
    is_scheduled: bool,
    is_penalised: bool,
    tally: Array,
) -> None:
    """A step moves every weight, unless it is `LAZY` AdaGrad's, which moves the batch's inputs alone."""
    examples, batch, width, bias = orders.shape[1], scores.shape[0], settings.shape[1], weights.shape[0] - 1
    for tile in range(thread(), tiles, threads()):
        k = tile * LANES
        l1, l2 = load(settings, L1, k), load(settings, L2, k)
        free = real(0) * l1
        step = steps_done
        for epoch in range(epochs):
            order = orders[epoch % orders.shape[0]]
            clock = load(tally, epoch * FIELDS, k)  # zeros, in float64
            for begin in range(0, examples, batch):
                rows = min(batch, examples - begin)
                for i in range(rows):
                    look_ahead(order, begin + i, starts, indices, values, targets)
                    row = order[begin + i]
                    start, stop = span_of(starts, row)
                    for u in range(unit_count(units)):
                        at = u * width + k
                        if LAZY:
                            fetch_weights(weights, at, indices, start, stop)
                            fetch_weights(second, at, indices, start, stop)
                            fetch_weights(stamps, at, indices, start, stop)
                            if is_penalised:
                                for p in range(start, stop):
                                    catch_up(weights, second, stamps, indices[p], at, clock, l1, l2)
                        score = dot_row(weights, at, indices, values, start, stop)
                        store(scores, i, at, score + load(weights, bias, at))
                    label, weight = targets[row, 0], targets[row, 1]
                    cost, wrong, moved = respond(
                        scores, i, k, units, width, label, -weight / real(rows), settings
                    )
                    count(tally, epoch * FIELDS, k, weight * cost, wrong, moved)

                rate = rate_of(settings, k, step, is_scheduled)
                b1, b2, fix1, fix2 = moment_settings(settings, k, step)
                clock += rate
                step += 1
                for u in range(unit_count(units)):
                    at = u * width + k
                    slope = free
                    for i in range(rows):
                        slope += load(scores, i, at)
                        if (batch > 1) | (not LAZY):
                            start, stop = span_of(starts, order[begin + i])
                            add_row(slopes, at, indices, values, start, stop, load(scores, i, at))
                    slope *= load(settings, HAS_BIAS, k)
                    take_step(
                        weights, first, second, total, bias, at, slope, rate, free, free, b1, b2, fix1, fix2
                    )
                    if LAZY:
                        for i in range(rows):
                            start, stop = span_of(starts, order[begin + i])
                            for p in range(start, stop):
                                j = indices[p]
                                if batch > 1:
                                    slope = load(slopes, j, at)
                                    store(slopes, j, at, real(0))
                                else:
                                    slope = values[p] * load(scores, 0, at)
                                own = rate
                                if is_penalised:
                                    own, stamp = _if_moving(slope, rate, clock, load(stamps, j, at))
                                    store(stamps, j, at, stamp)
                                take_step(
                                    weights,
                                    first,
                                    second,
                                    total,
                                    j,
                                    at,
                                    slope,
                                    own,
                                    l1,
                                    l2,
                                    b1,
                                    b2,
                                    fix1,
                                    fix2,
                                )
                    else:
                        for r in range(bias):
                            slope = load(slopes, r, at)
                            store(slopes, r, at, real(0))
                            take_step(
                                weights, first, second, total, r, at, slope, rate, l1, l2, b1, b2, fix1, fix2
                            )
            if LAZY:
                if is_penalised:
                    for r in range(bias):
                        for u in range(unit_count(units)):
                            catch_up(weights, second, stamps, r, u * width + k, clock, l1, l2)
                            store(stamps, r, u * width + k, real(0))


class DenseSteps(Trainer):
    def prepare(self, learners: Sequence[Learner]) -> None:
        self.allocate_models()
        self.allocate_moments()
        self.state["scores"] = self.layout.zeros(1)
        self._X = self.examples.dense_on(self.backend, self.real)
        self._passes = self.backend.bind(dense_passes, **self.names)

    def make_passes(self, orders: Array, epochs: int) -> Array:
        tally = self.new_tally(epochs)
        self._passes(
            *(self.layout.tiles, epochs, orders, self._X, self.targets),
            *(self.state[name] for name in ("scores", "weights", "first", "second", "total")),
            *(self.settings, self.layout.units, self.steps, self.is_scheduled, tally),
        )
        return tally


def is_lazy(learner: Learner, rows: int, inputs: int, entries: int) -> bool:
    """Whether `sparse_passes` can leave out the inputs that a batch lacks, and gains by it."""
    is_thin = batch_rows(learner, rows) * entries < rows * inputs
    return learner.optimizer == "adagrad" and learner.keep != "average" and is_thin


class SparseSteps(Trainer):
    least_for_vectors = 2

    def prepare(self, learners: Sequence[Learner]) -> None:
        examples = self.examples
        lazy = is_lazy(self.learner, examples.rows, examples.inputs, examples.entries)
        self._is_penalised = bool(self.table[[L1, L2]].any())
        self.allocate_models()
        self.allocate_moments()
        self.allocate("slopes", self.batch > 1 or not lazy)
        self.allocate("stamps", lazy and self._is_penalised)
        self.state["scores"] = self.layout.zeros(self.batch)
        self._rows = examples.sparse_on(self.backend, self.real)
        self._passes = self.backend.bind(sparse_passes, **self.names, LAZY=lazy)

    def make_passes(self, orders: Array, epochs: int) -> Array:
        tally = self.new_tally(epochs)
        names = ("scores", "slopes", "stamps", "weights", "first", "second", "total")
        self._passes(
            *(self.layout.tiles, epochs, orders, *self._rows, self.targets),
            *(self.state[name] for name in names),
            *(self.settings, self.layout.units, self.steps, self.is_scheduled, self._is_penalised, tally),
        )
        return tally
