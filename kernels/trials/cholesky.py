"""Sums of products and Cholesky's method, on the upper triangles of a batch of symmetric matrices.

A library would take the matrices one at a time, fill both triangles, and stop at the first singular one.
"""

import numpy as np

from kernels.backends.base import Backend
from kernels.lanes import LANES, VECTOR_BYTES, Layout, add_to, aligned, load, prefetch, store
from kernels.online.rows import dot
from kernels.portable import (
    Array,
    inline,
    member,
    members,
    real,
    sqrt,
    team,
    team_kernel,
    team_sync,
    teams,
)

LINE = VECTOR_BYTES // 8  # float64 numbers in a cache line
BAND = 4  # rows whose sums are held in registers
STRIP = 32  # rows that go across the columns together
PANEL = 64  # rows that act on the rest at once, from the cache
LEAST_PIVOT = 1e-10  # as a share of the diagonal entry that it began as


@inline
def _add_tile(out: Array, top: int, column: int, rows: Array, start: int, stop: int, sign: float) -> None:
    """out[i, j] += sign·Σ rows[r, i]·rows[r, j], for BAND values of i from `top` and LANES of j."""
    a, b, c, d = real(0), real(0), real(0), real(0)
    for row in range(np.uint64(start), np.uint64(stop)):
        x = load(rows, row, column)
        a += rows[row, np.uint64(top)] * x
        b += rows[row, np.uint64(top + 1)] * x
        c += rows[row, np.uint64(top + 2)] * x
        d += rows[row, np.uint64(top + 3)] * x
    add_to(out, top, column, sign * a)
    add_to(out, top + 1, column, sign * b)
    add_to(out, top + 2, column, sign * c)
    add_to(out, top + 3, column, sign * d)


@team_kernel
def add_products(
    count: int, sums: Array, first: int, width: int, factors: Array, start: int, stop: int, sign: float
) -> None:
    """Adds sign·RᵀR to each of `sums` from its row `first` on, R being `factors` from `start` to `stop`."""
    strips = count // len(sums)
    for panel in range(start, stop, PANEL):
        for item in range(team(), count, teams()):
            own = item // strips
            out, rows, top = sums[own], factors[own], first + (item - own * strips) * STRIP
            for column in range((top // LANES + member()) * LANES, width, members() * LANES):
                for band in range(top, min(min(top + STRIP, len(out)), column + LANES), BAND):
                    for row in range(band, band + BAND):  # the next tile, which a large matrix has in memory
                        for ahead in range(LANES, 2 * LANES, LINE):
                            prefetch(out, row * out.shape[1] + column + ahead)
                    _add_tile(out, band, column, rows, panel, min(panel + PANEL, stop), sign)


@team_kernel
def factor_panel(count: int, systems: Array, first: int, stop: int, width: int, solutions: Array) -> None:
    """Turns the rows `first` to `stop`, on which all earlier ones have acted, into those of the factor.

    After the last row it solves for the right-hand sides, into `solutions`, which start at zero.
    """
    n = solutions.shape[2]
    for item in range(team(), count, teams()):
        rows = systems[item]
        for top in range(first, stop, BAND):
            left, bottom = (top // LANES + member()) * LANES, min(top + BAND, stop)
            for column in range(left, width, members() * LANES):
                _add_tile(rows, top, column, rows, first, top, -1.0)
            for j in range(top, bottom):
                team_sync()
                inverse = 1.0 / rows[j, j]
                for i in range(j + 1, bottom):
                    share = -inverse * rows[j, i]
                    for column in range(left, width, members() * LANES):
                        add_to(rows, i, column, share * load(rows, j, column))
                team_sync()
                scale = sqrt(inverse)
                for column in range(left, width, members() * LANES):
                    store(rows, j, column, scale * load(rows, j, column))
            team_sync()
        for side in range(width - n if stop == n else 0):
            x = solutions[item][side]
            for done in range(n):
                j = n - 1 - done
                value = (rows[j, n + side] - dot(rows[j], x, n)) * (1.0 / rows[j, j])
                team_sync()
                if member() == 0:
                    x[j] = value
                team_sync()


class Triangles:
    """The operations on one device. Their arrays come from `zeros`, with room for whole bands and vectors."""

    def __init__(self, backend: Backend) -> None:
        self.xp = backend.xp
        names = Layout(backend, np.float64, models=1, units=1, lanes=_lanes(backend)).names
        self._add, self._factor = (backend.bind(each, **names) for each in (add_products, factor_panel))

    def zeros(self, count: int, rows: int, width: int) -> Array:
        # Rows an odd number of cache lines apart spread over all of the cache's sets.
        pitch = width + -width % (2 * LINE) + LINE * (width > PANEL)
        return aligned(self.xp, (count, rows + -rows % BAND, pitch), np.float64, "zeros")

    def add_products(self, sums: Array, width: int, rows: Array, start: int, stop: int) -> None:
        """Adds RᵀR to `sums`, R being the first `width` columns of `rows` from `start` to `stop`."""
        self._add(_strips(sums, 0), sums, 0, width, rows, start, stop, 1.0)

    def solve(self, systems: Array, n: int, sides: int) -> tuple[Array, Array]:
        """Overwrites `systems`, which have n rows with their right-hand sides after them.

        Returns the solutions [T, sides, n], and the singular systems, for which they are all ones.
        """
        count, width = len(systems), n + sides
        pivots = diagonal(systems, n)
        least, solutions = LEAST_PIVOT * pivots, self.xp.zeros((count, sides, n))
        for first in range(0, n, PANEL):
            stop = min(first + PANEL, n)
            self._factor(count, systems, first, stop, width, solutions)
            if stop < n:
                self._add(_strips(systems, stop), systems, stop, width, systems, first, stop, -1.0)
        with np.errstate(over="ignore"):
            singular = self.xp.flatnonzero(~(pivots * pivots > least).all(axis=1))
        solutions[singular] = 1
        return solutions, singular


def _lanes(backend: Backend) -> int:
    """As many as leave a tile's sums in registers."""
    if backend.kind != "cpu":
        return 1
    from kernels.backends.cpu_products import HAS_WIDE_REGISTERS

    return 2 * LINE if HAS_WIDE_REGISTERS else LINE


def _strips(matrices: Array, first: int) -> int:
    return len(matrices) * len(range(first, matrices.shape[1], STRIP))


def diagonal(matrices: Array, n: int) -> Array:
    """A view that can be written to."""
    return matrices.reshape(len(matrices), -1)[:, :: matrices.shape[2] + 1][:, :n]
