"""The blocked form for mistake-driven rules on a CPU.

An example that every model gets right leaves no trace, and most are such. Only the others are kept
for the corrections and for the second product. The bias is the weight of a constant input.
"""

from collections.abc import Sequence

from kernels.fit.response import FIELDS, count, flush_counts, respond, unit_count
from kernels.fit.rows import fetch_dense_row, gather
from kernels.fit.trainer import Trainer
from kernels.lanes import LANES, any_lane, lane_sum, load, store
from kernels.learners import Learner
from kernels.portable import Array, driver, inline, real
from kernels.products import ADD, SET, product

BLOCK_ROWS = 24


@inline
def _overlap(block: Array, i: int, j: int) -> float:
    total = real(0) * load(block, i, 0)
    for p in range(0, block.shape[1], LANES):
        total += load(block, i, p) * load(block, j, p)
    return lane_sum(total)


@driver
def mistake_passes(
    epochs: int,
    orders: Array,
    X: Array,
    targets: Array,
    block: Array,
    overlaps: Array,
    scores: Array,
    counts: Array,
    weights: Array,
    settings: Array,
    units: int,
    tally: Array,
) -> None:
    examples, inputs = X.shape
    width = settings.shape[1]
    columns = unit_count(units) * width
    for epoch in range(epochs):
        order = orders[epoch % len(orders)]
        for start in range(0, examples, len(block)):
            rows = min(len(block), examples - start)
            gather(rows, block, X, targets, order, start)
            product(scores, block[:rows, : inputs + 1], weights, columns, counts, SET)
            kept = 0
            for i in range(rows):
                fetch_dense_row(X, targets, order, start + rows + i)
                for j in range(kept):
                    overlaps[j] = _overlap(block, i, j)
                label, weight = targets[order[start + i], 0], targets[order[start + i], 1]
                moves = real(0) * load(counts, 0, 0)
                for k in range(0, width, LANES):
                    for u in range(unit_count(units)):
                        score = load(scores, i, u * width + k)
                        for j in range(kept):
                            score += overlaps[j] * load(scores, j, u * width + k)
                        store(scores, kept, u * width + k, score)
                    cost, wrong, moved = respond(scores, kept, k, units, width, label, weight, settings)
                    count(counts, 0, k, weight * cost, wrong, weight * moved)
                    moves += moved
                if any_lane(moves):
                    for p in range(0, block.shape[1], LANES):
                        store(block, kept, p, load(block, i, p))
                    kept += 1
            if kept > 0:
                product(weights, block[:kept, : inputs + 1].T, scores, columns, counts, ADD)
            for k in range(0, width, LANES):
                flush_counts(tally, epoch * FIELDS, counts, 0, k)


class BlockedMistakes(Trainer):
    def prepare(self, learners: Sequence[Learner]) -> None:
        inputs = self.examples.inputs
        self.allocate("weights")
        self.state |= {"scores": self.layout.zeros(BLOCK_ROWS), "counts": self.layout.zeros(FIELDS)}
        self._block = self.layout.row_block(BLOCK_ROWS, inputs + 1)
        self._block[:, inputs] = self.learner.bias
        self._overlaps = self.backend.xp.zeros(BLOCK_ROWS, self.real)
        self._X = self.examples.dense_on(self.backend, self.real)
        self._passes = self.backend.bind(mistake_passes, **self.names)

    def make_passes(self, orders: Array, epochs: int) -> Array:
        tally = self.new_tally(epochs)
        self._passes(
            *(epochs, orders, self._X, self.targets, self._block, self._overlaps),
            *(self.state[name] for name in ("scores", "counts", "weights")),
            *(self.settings, self.layout.units, tally),
        )
        return tally
