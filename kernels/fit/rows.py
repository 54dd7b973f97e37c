"""Reading rows of examples inside kernels, dense or CSR."""

import numpy as np

from kernels.lanes import add_to, load, prefetch
from kernels.portable import Array, Index, Real, inline, member, members, real, team, team_kernel, teams

LINE = 16  # numbers in a cache line, or near enough for prefetching
CACHED_NUMBERS = 2**21


@inline
def row_at(order: Array, i: int, stop: int) -> Index:
    """From `stop` on, the last row stands in."""
    return np.int64(order[np.uint64(min(i, stop - 1))])


@team_kernel
def gather(rows: int, block: Array, X: Array, targets: Array, order: Array, start: int) -> None:
    """Copies the rows order[start : start + rows]."""
    for i in range(team(), rows, teams()):
        fetch_dense_row(X, targets, order, start + i + 8)
        row = order[start + i]
        for j in range(member(), X.shape[1], members()):
            block[i, j] = X[row, j]


@inline
def fetch_dense_row(X: Array, targets: Array, order: Array, position: int) -> None:
    """Starts fetching a row that comes soon. Calls spread through other work cost nothing."""
    row = row_at(order, position, order.shape[0])
    prefetch(targets, 2 * row)
    for j in range(0, min(X.shape[1] + LINE - 1, 64 * LINE), LINE):
        prefetch(X, row * X.shape[1] + j)


@inline
def fetch_weights(matrix: Array, column: int, indices: Array, start: int, stop: int) -> None:
    """Starts fetching what a sparse row will touch of a matrix that is too large for the cache."""
    if matrix.shape[0] * matrix.shape[1] > CACHED_NUMBERS:
        for p in range(start, stop):
            prefetch(matrix, np.int64(indices[np.uint64(p)]) * matrix.shape[1] + column)


@inline
def span_of(starts: Array, row: Index) -> tuple[Index, Index]:
    return np.int64(starts[row]), np.int64(starts[row + 1])


@inline
def dot_row(matrix: Array, column: int, indices: Array, values: Array, start: int, stop: int) -> Real:
    """A row's inner products with a tile. Four sums run side by side, since each add waits for the last."""
    a, b, c, d = real(0), real(0), real(0), real(0)
    fours = stop - ((stop - start) & 3)
    for p in range(start, fours, 4):
        a += values[np.uint64(p)] * load(matrix, indices[np.uint64(p)], column)
        b += values[np.uint64(p + 1)] * load(matrix, indices[np.uint64(p + 1)], column)
        c += values[np.uint64(p + 2)] * load(matrix, indices[np.uint64(p + 2)], column)
        d += values[np.uint64(p + 3)] * load(matrix, indices[np.uint64(p + 3)], column)
    for p in range(fours, stop):
        a += values[np.uint64(p)] * load(matrix, indices[np.uint64(p)], column)
    return (a + b) + (c + d)


@inline
def add_row(
    matrix: Array, column: int, indices: Array, values: Array, start: int, stop: int, move: Real
) -> None:
    for p in range(start, stop):
        add_to(matrix, indices[np.uint64(p)], column, values[np.uint64(p)] * move)


@inline
def look_ahead(
    order: Array, position: int, starts: Array, indices: Array, values: Array, targets: Array
) -> None:
    """Starts fetching the rows that come soon: first where they lie, later what they hold."""
    later = row_at(order, position + 6, order.shape[0])
    prefetch(starts, later)
    prefetch(targets, 2 * later)
    start, stop = span_of(starts, row_at(order, position + 2, order.shape[0]))
    for p in range(start, min(stop + LINE - 1, start + 8 * LINE), LINE):
        prefetch(indices, p)
        prefetch(values, p)
