"""Fixed models over a whole data set: their scores, mean loss, error and gradient."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kernels.fit.examples import Examples
from kernels.fit.response import FIELDS, LOSS, MISTAKES, respond_to_rows, response_names, row_groups
from kernels.fit.rows import add_row, dot_row, span_of
from kernels.lanes import LANES, Layout, load, store
from kernels.learners import Learner
from kernels.portable import Array, kernel, thread, threads
from kernels.products import SET, product

BLOCK_SCORES = {"cpu": 2**17, "cuda": 2**26}
UNPACKED_INPUTS = 2**14  # up to here the weights stay in a cache, and BLAS would lose by packing them


@kernel
def sparse_scores(
    items: int, scores: Array, weights: Array, starts: Array, indices: Array, values: Array, tiles: int
) -> None:
    for item in range(thread(), items, threads()):
        i, column = item // tiles, item % tiles * LANES
        start, stop = span_of(starts, i)
        store(scores, i, column, dot_row(weights, column, indices, values, start, stop))


@kernel
def add_sparse_rows(
    tiles: int, sums: Array, moves: Array, starts: Array, indices: Array, values: Array
) -> None:
    for tile in range(thread(), tiles, threads()):
        for i in range(moves.shape[0]):
            start, stop = span_of(starts, i)
            add_row(sums, tile * LANES, indices, values, start, stop, load(moves, i, tile * LANES))


def score_blocks(layout: Layout, models: Array, examples: Examples) -> Iterator[tuple[slice, Array]]:
    """Runs of rows and their scores without the bias, in one buffer that the caller may overwrite."""
    backend, columns = layout.backend, layout.columns
    size = max(1, min(examples.rows, max(64, BLOCK_SCORES[backend.kind] // columns)))
    buffer = layout.zeros(size)
    for start in range(0, examples.rows, size):
        rows = slice(start, min(start + size, examples.rows))
        scores = buffer[: rows.stop - start]
        if examples.is_sparse:
            starts, indices, values = examples.sparse_on(backend, layout.real)
            tiles = columns // layout.lanes
            score = backend.bind(sparse_scores, **layout.names)
            score(len(scores) * tiles, scores, models, starts[start:], indices, values, tiles)
        elif layout.lanes > 1 and examples.inputs <= UNPACKED_INPUTS:
            X = examples.dense_on(backend, layout.real)
            backend.bind(product, **layout.names)(scores, X[rows], models[:-1], columns, models, SET)
        else:
            X = examples.dense_on(backend, layout.real)
            backend.xp.matmul(X[rows], models[:-1, :columns], out=scores[:, :columns])
        yield rows, scores


def add_transposed(layout: Layout, sums: Array, moves: Array, examples: Examples, rows: slice) -> None:
    """sums += [X[rows], 1]ᵀ · moves"""
    backend = layout.backend
    sums[-1] += moves.sum(axis=0)
    if examples.is_sparse:
        starts, indices, values = examples.sparse_on(backend, layout.real)
        add = backend.bind(add_sparse_rows, **layout.names)
        add(layout.columns // layout.lanes, sums, moves, starts[rows.start :], indices, values)
    else:
        sums[:-1] += examples.dense_on(backend, layout.real)[rows].T @ moves


class Measures(NamedTuple):
    """Means over the rows, with their weights."""

    loss: np.ndarray
    error: np.ndarray
    gradient: Array  # of the mean loss, as [inputs + 1, units, models] on the device, if asked for


def measure(
    learner: Learner,
    layout: Layout,
    settings: Array,
    models: Array,
    examples: Examples,
    gradient: bool = False,
) -> Measures:
    backend, xp = layout.backend, layout.backend.xp
    models = models.astype(layout.real, copy=False)
    respond = backend.bind(respond_to_rows, **response_names(learner, layout))
    targets = examples.targets_on(backend, layout.real)
    order = examples.cached(("in order", backend), lambda: xp.arange(examples.rows, dtype=np.uint32))
    groups = row_groups(layout, examples.rows)
    tally = xp.zeros((groups * FIELDS, layout.width))
    pulls = layout.zeros(groups)
    sums = layout.zeros(len(models)) if gradient else None
    for rows, moves in score_blocks(layout, models, examples):
        respond(
            groups * layout.tiles,
            moves,
            models,
            targets,
            order[rows],
            settings,
            layout.units,
            pulls,
            tally,
            0,
            True,
        )
        if sums is not None:
            add_transposed(layout, sums, moves, examples, rows)
    mass = examples.rows if examples.weights is None else float(examples.weights.sum())
    means = backend.to_host(tally.reshape(groups, FIELDS, -1).sum(axis=0))[:, : layout.models] / mass
    return Measures(
        means[LOSS], means[MISTAKES], None if sums is None else layout.view(sums) / -examples.rows
    )
