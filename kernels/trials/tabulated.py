"""Errors of two-class models on packed bits, which are never unpacked.

Each group of four bits has a table of its sixteen partial scores, for a tile of models at a time.
"""

from collections.abc import Iterator

import numpy as np

from kernels.backends.base import Backend
from kernels.lanes import LANES, Layout, add_to, aligned, lanewise, load
from kernels.online.steps import is_wrong
from kernels.portable import Array, Real, inline, kernel, thread, threads
from kernels.problems.stream import Block
from kernels.random import Word

MAX_DIM = 1024  # past this the tables leave the cache, and a matrix product is as fast


@lanewise
def wrong_side(score: Real, label: float, cut: float) -> Real:
    return 1.0 if is_wrong(score, label, cut) else 0.0


@inline
def _partial_score(tables: Array, item: int, group: int, word: Word) -> Real:
    pattern = (word >> np.uint64(4 * (group & 15))) & np.uint64(15)
    return load(tables, item, (16 * group + np.int64(pattern)) * LANES)


@kernel
def add_tabulated(
    count: int, tables: Array, words: Array, y: Array, mass: Array, cut: float, sums: Array
) -> None:
    """Adds the mass of the mistakes to `sums`. That and `tables` have a row for each tile of models."""
    tiles, groups, last = count // len(y), tables.shape[1] // (16 * LANES), np.uint64(len(mass) - 1)
    for item in range(thread(), count, threads()):
        rows, labels, total = words[item // tiles], y[item // tiles], 0.0
        for first in range(0, len(mass), 4):  # four sums at a time; past the end, the last row stands in
            i, j = np.uint64(first), min(np.uint64(first + 1), last)
            k, m = min(np.uint64(first + 2), last), min(np.uint64(first + 3), last)
            a, b, c, d = 0.0, 0.0, 0.0, 0.0
            for group in range(groups):
                word = np.uint64(group >> 4)
                a += _partial_score(tables, item, group, rows[i, word])
                b += _partial_score(tables, item, group, rows[j, word])
                c += _partial_score(tables, item, group, rows[k, word])
                d += _partial_score(tables, item, group, rows[m, word])
            total += (
                mass[i] * wrong_side(a, labels[i], cut)
                + (mass[j] if j > i else 0.0) * wrong_side(b, labels[j], cut)
                + (mass[k] if k > j else 0.0) * wrong_side(c, labels[k], cut)
                + (mass[m] if m > k else 0.0) * wrong_side(d, labels[m], cut)
            )
        add_to(sums, item, 0, total)


def tabulated_misses(
    backend: Backend, weights: Array, bias: Array, cut: float, examples: Iterator[tuple[Block, Array]]
) -> Array:
    """The mass [T, n] of the examples on which `weights` [T, n, d] and `bias` [T, n] err."""
    xp, (trials, each, dim) = backend.xp, weights.shape
    layout = Layout.of(backend, np.float64, each, 1)
    padded = xp.zeros((trials, layout.width, dim + -dim % 4))
    padded[:, :each, :dim] = weights
    count, lanes = trials * layout.tiles, layout.lanes
    groups = padded.reshape(count, lanes, -1, 4).transpose(0, 2, 3, 1)
    patterns = xp.asarray((np.arange(16)[:, None] >> np.arange(4) & 1).astype(np.float64))
    tables = xp.matmul(patterns, groups, out=aligned(xp, (*groups.shape[:2], 16, lanes), np.float64))
    tables[:, 0] += xp.pad(bias, ((0, 0), (0, layout.width - each))).reshape(count, 1, lanes)
    add, sums = backend.bind(add_tabulated, **layout.names), xp.zeros((count, lanes))
    for block, mass in examples:
        add(count, tables.reshape(count, -1), block.words, block.y, mass, cut, sums)
    return sums.reshape(trials, -1)[:, :each]
