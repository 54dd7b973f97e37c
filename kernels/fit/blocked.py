"""Plain additive rules on dense data, as matrix products over blocks of examples.

For a block X, the scores XW and the Gram matrix XXᵀ give each example's true score: its score at
the block's start, corrected for the block's earlier steps. Those steps then reach W in one product.
The updates are those of the textbook loop, up to rounding.

L2 fades the weights at each step. Coefficients are kept as they will have faded by the block's end,
so that a correction is one product, and a score is scaled back to its own step.
"""

from collections.abc import Sequence

from kernels.backends.base import Backend
from kernels.fit.response import FIELDS, HAS_BIAS, L2, LR, count, flush_counts, rate_of, respond, unit_count
from kernels.fit.rows import fetch_dense_row, gather
from kernels.fit.trainer import Trainer
from kernels.lanes import LANES, add_to, lanewise, load, store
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

LEAST_LEFT = 1e-18  # of a weight after a block: scores must stay within float32 when scaled by this
ROWS_COUNTED = 128  # in the training type, before they join the tally
AVERAGE = False  # a variant rebinds it

# The rows of the scratch matrix. After these, each step has STEP_ROWS of its own.
FADE, LEFT, SHARE, TALLY = range(4)
STEPS = TALLY + FIELDS
SCORE_SCALE, RATE, BIAS_SCALE, SHARE_SCALE = range(4)
STEP_ROWS = 4


@lanewise
def _inverse(x: Real) -> Real:
    return real(1) / x


@inline
def _plan_fades(
    scratch: Array, settings: Array, k: int, units: int, steps_done: int, steps: int, is_scheduled: bool
) -> None:
    """Goes backwards through the block's steps, with what is `left` at its end of a change made in each.

    `held` counts the iterates that hold such a change, each as far as it has faded there.
    """
    fade, held, left, unfade = real(0), real(0), real(1), real(1)
    for back in range(steps):
        step = steps - 1 - back
        at, rate = STEPS + step * STEP_ROWS, rate_of(settings, k, steps_done + step, is_scheduled)
        own = rate * load(settings, L2, k)
        store(scratch, at + RATE, k, rate * left)
        store(scratch, at + BIAS_SCALE, k, load(settings, HAS_BIAS, k) * unfade)
        if AVERAGE:
            held += real(1)
            store(scratch, at + SHARE_SCALE, k, held * unfade)
            held -= own * held
        fade += own - own * fade
        left -= own * left
        unfade = _inverse(left)
        store(scratch, at + SCORE_SCALE, k, unfade)
    store(scratch, LEFT, k, left)
    for u in range(unit_count(units)):
        store(scratch, FADE, u * settings.shape[1] + k, fade)
        store(scratch, SHARE, u * settings.shape[1] + k, held)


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
    if is_scheduled | (start == 0) | (rows < scores.shape[0]):
        for tile in range(thread(), tiles, threads()):
            _plan_fades(
                scratch, settings, tile * LANES, units, steps_done, (rows + batch - 1) // batch, is_scheduled
            )
    at = STEPS
    for first in range(0, rows, batch):
        stop = min(first + batch, rows)
        for i in range(first, stop):
            for tile in range(thread(), tiles, threads()):
                k = tile * LANES
                for u in range(unit_count(units)):
                    column = u * width + k
                    score = load(scores, i, column)
                    if first > 0:
                        score *= load(scratch, LEFT, k)
                        for j in range(first):
                            score += overlaps[i, j] * load(scores, j, column)
                        score *= load(scratch, at + SCORE_SCALE, k)
                    store(scores, i, column, score + load(weights, bias, column))
        for i in range(first, stop):
            fetch_dense_row(X, targets, order, start + rows + i)
            label, weight = targets[order[start + i], 0], targets[order[start + i], 1]
            share = weight / real(stop - first)
            for tile in range(thread(), tiles, threads()):
                k = tile * LANES
                cost, wrong, moved = respond(
                    scores, i, k, units, width, label, share * load(scratch, at + RATE, k), settings
                )
                for u in range(unit_count(units)):
                    column = u * width + k
                    move = load(scores, i, column)
                    add_to(weights, bias, column, load(scratch, at + BIAS_SCALE, k) * move)
                    if AVERAGE:
                        store(shares, i, column, load(scratch, at + SHARE_SCALE, k) * move)
                        if i == stop - 1:
                            add_to(total, bias, column, load(weights, bias, column))
                count(scratch, TALLY, k, weight * cost, wrong, weight * moved)
        at += STEP_ROWS
    if (start % ROWS_COUNTED < rows) | (start + rows == order.shape[0]):
        for tile in range(thread(), tiles, threads()):
            flush_counts(tally, tally_row, scratch, TALLY, tile * LANES)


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


def block_rows(inputs: int, backend: Backend) -> int:
    """Longer blocks make better products, and longer corrections."""
    return 128 if backend.kind != "cpu" else 16 if inputs > 64 else 8


class Blocked(Trainer):
    def prepare(self, learners: Sequence[Learner]) -> None:
        xp = self.backend.xp
        steps = max(1, block_rows(self.examples.inputs, self.backend) // self.batch)
        least_left = max(0, 1 - (self.table[LR] * self.table[L2]).max())  # no schedule raises the rate
        while steps > 1 and least_left**steps < LEAST_LEFT:
            steps //= 2
        rows = steps * self.batch
        self.allocate_models()
        self.allocate("gained", self.learner.keep == "average")
        self.state |= {"scores": self.layout.zeros(rows), "shares": self.layout.zeros(rows)}
        self.state["scratch"] = self.layout.zeros(STEPS + STEP_ROWS * steps)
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
