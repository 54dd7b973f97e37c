"""Training a batch of trials: each function yields a `Snapshot` for every learner and size."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kernels.lanes import TILE
from kernels.learners.base import Learner
from kernels.online import Models, layout
from kernels.online.models import takes_bits
from kernels.portable import Array
from kernels.problems.stream import MOST_ROWS, Block, Stream
from kernels.random import uniforms
from kernels.trials.cholesky import PANEL
from kernels.trials.least_squares import RunningFits

BLOCK_BYTES = {"cpu": 2**21, "cuda": 2**29}  # of all the trials' examples at a time
LEAST_BLOCK_ROWS = 64
STORED_CELLS = 2**23  # a trial's larger samples are drawn again for every pass


class Snapshot(NamedTuple):
    """One learner's models at one size. Its arrays are on the device, and may change afterwards."""

    learner: int
    weights: Array  # [T, units, d]
    bias: Array  # [T, units]
    tallies: Array = None  # [T, layout.TALLIES]


def needs_each_size_apart(learner: Learner) -> bool:
    """Whether the model for m examples is not a stage on the way to the one for more."""
    return learner.epochs > 1 or learner.schedule == "linear"


def _block_rows(stream: Stream, input_bytes: int) -> int:
    device = stream.backend.kind
    rows = min(BLOCK_BYTES[device] // (stream.count * (16 + input_bytes)), MOST_ROWS[device])
    return rows - rows % LEAST_BLOCK_ROWS or min(LEAST_BLOCK_ROWS, max(8 * rows, 1))


def _inputs(learner: Learner, block: Block) -> Array:
    return block.words if block.words is not None and takes_bits(learner) else block.X


def _models(stream: Stream, learner: Learner, rows: int, judge_passes: bool) -> Models:
    options = {"dtype": stream.real, "backend": stream.backend, "rows": rows, "judge_passes": judge_passes}
    return Models(learner, stream.task, stream.count, **options)


def _snapshot(index: int, models: Models) -> Snapshot:
    weights, bias = models.split(models.kept_rows())
    return Snapshot(index, weights, bias, models.tallies)


def in_one_pass(stream: Stream, learners: dict[int, Learner], sizes: Sequence[int]) -> Iterator[Snapshot]:
    """All the learners share each block."""
    models = {index: _models(stream, learner, sizes[-1], False) for index, learner in learners.items()}
    packed = stream.has_bits and all(map(takes_bits, learners.values()))
    input_bytes = stream.dim // 4 if packed else stream.dim * stream.real().itemsize
    for block, start, stop, size in stream.pieces(sizes, _block_rows(stream, input_bytes)):
        for index, learner in learners.items():
            models[index].learn(_inputs(learner, block), block.y, start, stop)
            if size:
                yield _snapshot(index, models[index].as_if_ended())


def in_closed_form(stream: Stream, learners: dict[int, Learner], sizes: Sequence[int]) -> Iterator[Snapshot]:
    block_rows = max(_block_rows(stream, 8 * (2 * stream.dim + TILE)), PANEL)
    for fits in RunningFits(stream, block_rows).fits(list(learners.values()), sizes):
        for index, rows in zip(learners, fits, strict=True):
            yield Snapshot(index, rows[:, :, :-1], rows[:, :, -1])


def stored_rows(dim: int) -> int:
    return STORED_CELLS // dim


def in_passes(stream: Stream, learners: dict[int, Learner], sizes: Sequence[int]) -> Iterator[Snapshot]:
    """The first pass takes the examples as they were drawn, which is already a random order."""
    limit = stored_rows(stream.dim)
    stored = [size for size in sizes if size <= limit]
    block = stream.draw(0, stored[-1]) if stored else None
    for size in sizes:
        for index, learner in learners.items():
            models = _models(stream, learner, size, True)
            if block is not None and size <= limit:
                _visit(stream, models, _inputs(learner, block), block.y, size, size, 2 * learner.epochs)
            else:
                _redraw_for_each_pass(stream, models, learner, size, limit)
            yield _snapshot(index, models)


def _visit(
    stream: Stream, models: Models, X: Array, y: Array, rows: int, pass_rows: int, rounds: int
) -> None:
    first = stream.trials[0]
    models.learn(X, y, 0, rows, pass_rows=pass_rows, rounds=rounds, first_trial=first, key=stream.shuffle_key)


def _redraw_for_each_pass(stream: Stream, models: Models, learner: Learner, size: int, step: int) -> None:
    """A shuffle then permutes the blocks, and the rows within each."""
    starts = np.arange(0, size, step)
    for round_number in range(2 * learner.epochs):
        for place, first in enumerate(starts.tolist(), 1):
            rows = min(step, size - first)
            block = stream.draw(first, rows)
            _visit(stream, models, _inputs(learner, block), block.y, rows, size * (place == len(starts)), 1)
        if bool((models.tallies[:, layout.PHASE] == layout.DONE).all()):
            return
        if learner.shuffle:
            starts = starts[
                uniforms(stream.shuffle_key, np.array([round_number]), len(starts), 1)[0].argsort()
            ]
