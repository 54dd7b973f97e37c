"""Any optimiser on batches of dense rows: two matrix products, then a step on every weight."""

from collections.abc import Sequence

from kernels.fit.response import FIELDS, HAS_BIAS, L1, L2, rate_of, respond_to_rows, row_groups
from kernels.fit.rows import gather
from kernels.fit.stepping import moment_settings, take_step
from kernels.fit.trainer import Trainer
from kernels.lanes import LANES, load, store
from kernels.learners import Learner
from kernels.portable import Array, driver, kernel, real, thread, threads
from kernels.products import ADD, SET, product

CPU_ROWS = 128  # of a batch at a time, so that their scores stay in the cache
GPU_SCORES = 2**26


@kernel
def descend(
    items: int,
    moves: Array,
    pulls: Array,
    weights: Array,
    first: Array,
    second: Array,
    total: Array,
    settings: Array,
    units: int,
    rows: int,
    steps_done: int,
    is_scheduled: bool,
) -> None:
    """Steps along `moves` and `pulls`, which are sums over `rows`. An item is a tile and every n-th input."""
    width, bias = settings.shape[1], weights.shape[0] - 1
    tiles = units * width // LANES
    for item in range(thread(), items, threads()):
        column = item % tiles * LANES
        k = column % width
        rate = rate_of(settings, k, steps_done, is_scheduled)
        beta1, beta2, fix1, fix2 = moment_settings(settings, k, steps_done)
        l1, l2 = load(settings, L1, k), load(settings, L2, k)
        share = real(-1) / real(rows)
        for j in range(item // tiles, bias, items // tiles):
            slope = share * load(moves, j, column)
            take_step(weights, first, second, total, j, column, slope, rate, l1, l2, beta1, beta2, fix1, fix2)
        if item < tiles:
            free = real(0) * l1
            slope = free
            for group in range(pulls.shape[0]):
                slope += share * load(settings, HAS_BIAS, k) * load(pulls, group, column)
                store(pulls, group, column, real(0))
            take_step(
                weights, first, second, total, bias, column, slope, rate, free, free, beta1, beta2, fix1, fix2
            )


@driver
def batched_passes(
    epochs: int,
    orders: Array,
    is_shuffled: bool,
    X: Array,
    targets: Array,
    block: Array,
    scores: Array,
    pulls: Array,
    moves: Array,
    weights: Array,
    first: Array,
    second: Array,
    total: Array,
    settings: Array,
    units: int,
    batch: int,
    steps_done: int,
    is_scheduled: bool,
    slices: int,
    tally: Array,
) -> None:
    """Slicing the inputs too gives every product one array type, which Numba then compiles once."""
    examples, inputs = X.shape
    tiles, groups = settings.shape[1] // LANES, len(pulls)
    columns = units * tiles * LANES
    for epoch in range(epochs):
        order = orders[epoch % len(orders)]
        tally_row = epoch * groups * FIELDS
        for begin in range(0, examples, batch):
            end = min(begin + batch, examples)
            for start in range(begin, end, len(scores)):
                rows = min(len(scores), end - start)
                part, chosen, coefficients = (
                    X[start : start + rows, :inputs],
                    order[start : start + rows],
                    scores[:rows],
                )
                if is_shuffled:
                    gather(rows, block, X, targets, order, start)
                    part = block[:rows, :inputs]
                product(coefficients, part, weights[:inputs], columns, pulls, SET)
                respond_to_rows(
                    groups * tiles,
                    scores,
                    weights,
                    targets,
                    chosen,
                    settings,
                    units,
                    pulls,
                    tally,
                    tally_row,
                    False,
                )
                product(moves[:inputs], part.T, coefficients, columns, pulls, ADD if start > begin else SET)
            items = slices * units * tiles
            descend(
                items,
                moves,
                pulls,
                weights,
                first,
                second,
                total,
                settings,
                units,
                end - begin,
                steps_done,
                is_scheduled,
            )
            steps_done += 1


class Batched(Trainer):
    def prepare(self, learners: Sequence[Learner]) -> None:
        layout, inputs = self.layout, self.examples.inputs
        on_cpu = self.backend.kind == "cpu"
        rows = min(self.batch, CPU_ROWS if on_cpu else max(1, GPU_SCORES // max(layout.columns, inputs)))
        self.allocate_models()
        self.allocate_moments()
        self.allocate("moves")
        self._groups = row_groups(layout, rows)
        self.state |= {"scores": layout.zeros(rows), "pulls": layout.zeros(self._groups)}
        self._block = layout.row_block(rows if self.is_shuffled else 1, inputs)
        self._slices = 1 if on_cpu else max(1, min(inputs, 2**18 // layout.columns))
        self._X = self.examples.dense_on(self.backend, self.real)
        self._passes = self.backend.bind(batched_passes, **self.names)

    @property
    def tally_size(self) -> int:
        return self._groups * self.layout.width

    def make_passes(self, orders: Array, epochs: int) -> Array:
        tally, state = self.new_tally(epochs, self._groups), self.state
        self._passes(
            *(epochs, orders, self.is_shuffled, self._X, self.targets, self._block),
            *(state[name] for name in ("scores", "pulls", "moves", "weights", "first", "second", "total")),
            *(self.settings, self.layout.units, self.batch, self.steps, self.is_scheduled),
            *(self._slices, tally),
        )
        return tally
