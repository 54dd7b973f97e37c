"""Plain additive rules on dense data, as matrix products over blocks of examples.

For a block X, the scores XW and the Gram matrix XXᵀ give each example's true score: its score at
the block's start, corrected for the block's earlier steps. Those steps then reach W in one product.
The updates are those of the textbook loop, up to rounding. L2 fades the weights at each step, and
nothing is ever divided by what is left of them, which may be zero.
"""

from collections.abc import Sequence

from kernels.fit.response import FIELDS, HAS_BIAS, L2, count, rate_of, respond, unit_count
from kernels.fit.rows import fetch_dense_row, gather
from kernels.fit.trainer import Trainer
from kernels.lanes import LANES, add_to, load, store
from kernels.learners import Learner
from kernels.portable import (
    Array,
    Real,
    driver,
    inline,
    kernel,
    real,
    thread,
    threads,
)
from kernels.products import FADE_AND_ADD, SET, gram, product

BLOCK_ROWS = {"cpu": 16, "cuda": 128}  # longer blocks make better products, and longer corrections
AVERAGE = False

# The rows of the scratch matrix, after which comes each example's fade.
FADE, SHARE, RATE, TALLY = range(4)
FADES = TALLY + FIELDS


@inline
def _correct(scores: Array, i: int, column: int, k: int, first: int, overlaps: Array, scratch: Array) -> Real:
    """Row i's score, without the bias, after the steps of the rows before `first`."""
    score = load(scores, i, column)
    for j in range(first):
        left = real(1) - load(scratch, FADES + j, k)
        score = left * score + overlaps[i, j] * load(scores, j, column)
    return score


@inline
def _fade_moves(
    scores: Array, shares: Array, scratch: Array, k: int, units: int, width: int, rows: int, batch: int
) -> None:
    """Fades each coefficient by the steps after it, going backwards.

    `held` counts the iterates that hold it, each as far as it has faded there.
    """
    fade, held = real(0), real(0)
    for back in range(rows):
        j = rows - 1 - back
        if AVERAGE:
            if (back == 0) | ((j + 1) % batch == 0):
                held += real(1)
        for u in range(unit_count(units)):
            move = load(scores, j, u * width + k)
            store(scores, j, u * width + k, move - fade * move)
            if AVERAGE:
                store(shares, j, u * width + k, held * move)
        own = load(scratch, FADES + j, k)
        fade += own - own * fade
        if AVERAGE:
            held -= own * held
    for u in range(unit_count(units)):
        store(scratch, FADE, u * width + k, fade)
        store(scratch, SHARE, u * width + k, held)


@kernel
def settle(
    tiles: int,
    scores: Array,
    overlaps: Array,
    scratch: Array,
    shares: Array,
    weights: Array,
    total: Array,
    X: Array,
    targets: Array,
    order: Array,
    start: int,
    rows: int,
    settings: Array,
    units: int,
    batch: int,
    steps_done: int,
    is_scheduled: bool,
    tally: Array,
    tally_row: int,
) -> None:
    """Takes the block's steps. Scores become the coefficients with which its rows join the weights.

    The loops over the tiles are kept short, so that a CPU can overlap several turns of each.
    """
    width, bias = settings.shape[1], weights.shape[0] - 1
    step = steps_done
    for first in range(0, rows, batch):
        stop = min(first + batch, rows)
        if is_scheduled | (first == 0):
            for tile in range(thread(), tiles, threads()):
                store(scratch, RATE, tile * LANES, rate_of(settings, tile * LANES, step, is_scheduled))
        for i in range(first, stop):
            starts_step = real(1) if i == first else real(0)
            for tile in range(thread(), tiles, threads()):
                k = tile * LANES
                store(scratch, FADES + i, k, starts_step * load(scratch, RATE, k) * load(settings, L2, k))
                for u in range(unit_count(units)):
                    score = _correct(scores, i, u * width + k, k, first, overlaps, scratch)
                    store(scores, i, u * width + k, score + load(weights, bias, u * width + k))
        for i in range(first, stop):
            fetch_dense_row(X, targets, order, start + rows + i)
            label, weight = targets[order[start + i], 0], targets[order[start + i], 1]
            share = weight / real(stop - first)
            for tile in range(thread(), tiles, threads()):
                k = tile * LANES
                cost, wrong, moved = respond(
                    scores, i, k, units, width, label, share * load(scratch, RATE, k), settings
                )
                count(scratch, TALLY, k, weight * cost, wrong, weight * moved)
                for u in range(unit_count(units)):
                    column = u * width + k
                    add_to(weights, bias, column, load(settings, HAS_BIAS, k) * load(scores, i, column))
                    if AVERAGE:
                        if i == stop - 1:
                            add_to(total, bias, column, load(weights, bias, column))
        step += 1
    for tile in range(thread(), tiles, threads()):
        k = tile * LANES
        for field in range(FIELDS):
            add_to(tally, tally_row + field, k, load(scratch, TALLY + field, k))
            store(scratch, TALLY + field, k, real(0))
        _fade_moves(scores, shares, scratch, k, units, width, rows, batch)


@kernel
def add_iterates(
    items: int, total: Array, weights: Array, gained: Array, scratch: Array, columns: int
) -> None:
    """Adds the block's iterates to `total`: a share of the weights at its start, and what they gained."""
    tiles = columns // LANES
    for item in range(thread(), items, threads()):
        j, k = item // tiles, item % tiles * LANES
        add_to(total, j, k, load(scratch, SHARE, k) * load(weights, j, k) + load(gained, j, k))


@driver
def blocked_passes(
    epochs: int,
    orders: Array,
    X: Array,
    targets: Array,
    block: Array,
    scores: Array,
    overlaps: Array,
    scratch: Array,
    shares: Array,
    gained: Array,
    weights: Array,
    total: Array,
    settings: Array,
    units: int,
    batch: int,
    steps_done: int,
    is_scheduled: bool,
    tally: Array,
) -> None:
    examples, inputs = X.shape
    width = settings.shape[1]
    columns = units * width
    for epoch in range(epochs):
        order = orders[epoch % len(orders)]
        for start in range(0, examples, len(block)):
            rows = min(len(block), examples - start)
            part, moves = block[:rows, :inputs], scores[:rows]
            gather(rows, block, X, targets, order, start)
            product(moves, part, weights[:inputs], columns, scratch, SET)
            if rows > batch:
                gram(overlaps, block, rows)
            settle(
                width // LANES,
                scores,
                overlaps,
                scratch,
                shares,
                weights,
                total,
                X,
                targets,
                order,
                start,
                rows,
                settings,
                units,
                batch,
                steps_done,
                is_scheduled,
                tally,
                epoch * FIELDS,
            )
            if AVERAGE:
                product(gained[:inputs], part.T, shares[:rows], columns, scratch, SET)
                add_iterates(inputs * columns // LANES, total, weights, gained, scratch, columns)
            product(weights[:inputs], part.T, moves, columns, scratch, FADE_AND_ADD)
            steps_done += (rows + batch - 1) // batch


class Blocked(Trainer):
    def prepare(self, learners: Sequence[Learner]) -> None:
        xp = self.backend.xp
        rows = max(1, BLOCK_ROWS[self.backend.kind] // self.batch) * self.batch
        self.allocate_models()
        self.allocate("gained", self.learner.keep == "average")
        self.state |= {"scores": self.layout.zeros(rows), "shares": self.layout.zeros(rows)}
        self.state["scratch"] = self.layout.zeros(FADES + rows)
        self._block = self.layout.row_block(rows, self.examples.inputs)
        self._overlaps = xp.zeros((rows, rows), self.real)
        self._X = self.examples.dense_on(self.backend, self.real)
        self._passes = self.backend.bind(blocked_passes, **self.names)

    def make_passes(self, orders: Array, epochs: int) -> Array:
        tally, state = self.new_tally(epochs), self.state
        self._passes(
            *(epochs, orders, self._X, self.targets, self._block, state["scores"], self._overlaps),
            *(state["scratch"], state["shares"], state["gained"], state["weights"], state["total"]),
            *(self.settings, self.layout.units, self.batch, self.steps, self.is_scheduled, tally),
        )
        return tally
