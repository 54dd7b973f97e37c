"""Least squares at every size of every trial, from running sums of products.

Up to d examples it solves the dual system, whose solution is the one of least norm. Past d it solves
the normal equations. Systems that turn out singular, as on bits they can, use a pseudo-inverse.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kernels.learners.base import Learner
from kernels.online.rows import add_shifted, dot
from kernels.portable import Array, member, team, team_kernel, team_sync, teams
from kernels.problems.stream import Block, Stream

MAX_DIM = 5000
LEAST_PIVOT = 1e-10  # as a share of the diagonal entry that it began as


@team_kernel
def eliminate(count: int, systems: Array, diagonals: Array, solutions: Array, regular: Array) -> None:
    """Solves symmetric `systems` [T, n, n + r], whose last r columns are right-hand sides, in place.

    It reads only the upper triangle. `solutions` [T, r, n] start at zero.
    """
    n, width = systems.shape[1], systems.shape[2]
    for item in range(team(), count, teams()):
        rows, is_regular = systems[item], True
        for j in range(n):
            is_regular = is_regular & (rows[j, j] > LEAST_PIVOT * diagonals[item, j])
            inverse = -1.0 / rows[j, j]
            for i in range(j + 1, n):
                add_shifted(rows[i], i, rows[j], i, rows[j, i] * inverse, width - i)
            team_sync()
        for side in range(width - n):
            x = solutions[item][side]
            for done in range(n):
                j = n - 1 - done
                value = (rows[j, n + side] - dot(rows[j], x, n)) / rows[j, j]
                if member() == 0:
                    x[j] = value
                team_sync()
        if member() == 0:
            regular[item] = is_regular


class LeastSquares:
    """The fits of one stream's trials. Rows of `columns` are (1, x, targets)."""

    def __init__(self, stream: Stream, block_rows: int) -> None:
        self.stream, self.xp, self.dim = stream, stream.backend.xp, stream.dim
        self.units = stream.task.classes if stream.task.classes > 2 else 1
        self._block_rows = block_rows

    def fits(self, learners: Sequence[Learner], sizes: Sequence[int]) -> Iterator[list[Array]]:
        """For each size, every learner's rows [T, units, 1 + d] of a bias and weights."""
        few = [size for size in sizes if size <= self.dim]
        if few:
            head = self._columns(self.stream.draw(0, few[-1]))
            X = head[:, :, 1 : 1 + self.dim]
            products = X @ X.swapaxes(1, 2)
            for size in few:
                yield [self._dual(learner, head[:, :size], products[:, :size, :size]) for learner in learners]
        for size, moments in self._moments(sizes[len(few) :]):
            yield [self._primal(learner, moments, size) for learner in learners]

    def _columns(self, block: Block) -> Array:
        columns = self.xp.empty((*block.y.shape, 1 + self.dim + self.units))
        columns[:, :, 0] = 1
        columns[:, :, 1 : 1 + self.dim] = block.X
        labels = block.y[:, :, None]
        columns[:, :, 1 + self.dim :] = labels == self.xp.arange(self.units) if self.units > 1 else labels
        return columns

    def _products(self, columns: Array) -> Array:
        return columns[:, :, : 1 + self.dim].swapaxes(1, 2) @ columns

    def _moments(self, sizes: Sequence[int]) -> Iterator[tuple[int, Array]]:
        moments = self.xp.zeros((self.stream.count, 1 + self.dim, 1 + self.dim + self.units))
        columns = None
        for block, start, stop, size in self.stream.pieces(sizes, self._block_rows):
            columns = self._columns(block) if start == 0 else columns
            assert columns is not None
            moments += self._products(columns[:, start:stop])
            if size:
                yield size, moments

    def _solve(self, systems: Array, ridge: float, unpenalised: int) -> tuple[Array, Array]:
        """The solutions [T, r, n], and the trials for which there are none."""
        count, n, width = systems.shape
        diagonal = systems.reshape(count, -1)[:, :: width + 1]
        diagonal[:, unpenalised:] += ridge
        solutions, regular = self.xp.zeros((count, width - n, n)), self.xp.empty(count, bool)
        self.stream.backend.bind(eliminate, real=np.float64)(
            count, systems, diagonal.copy(), solutions, regular
        )
        singular = self.xp.nonzero(~regular)[0]
        solutions[singular] = 1
        return solutions, singular

    def _primal(self, learner: Learner, moments: Array, size: int) -> Array:
        skip = int(not learner.bias)
        solutions, singular = self._solve(moments[:, skip:, skip:].copy(), size * learner.l2 / 2, 1 - skip)
        rows = self.xp.zeros((len(moments), self.units, 1 + self.dim))
        rows[:, :, skip:] = solutions
        if len(singular):
            rows[singular] = self._least_norm(learner, moments[singular], size)
        return rows

    def _dual(self, learner: Learner, columns: Array, products: Array) -> Array:
        size = columns.shape[1]
        systems = self.xp.concatenate([products, columns[:, :, 1 + self.dim :], columns[:, :, :1]], axis=2)
        solutions, singular = self._solve(self.xp.ascontiguousarray(systems), size * learner.l2 / 2, 0)
        duals, for_ones = solutions[:, :-1], solutions[:, -1:]
        # A free bias makes the duals add up to zero.
        bias = learner.bias * duals.sum(axis=2) / for_ones.sum(axis=2)
        rows = (duals - bias[:, :, None] * for_ones) @ columns[:, :, : 1 + self.dim]
        rows[:, :, 0] = bias
        if len(singular):
            rows[singular] = self._least_norm(learner, self._products(columns[singular]), size)
        return rows

    def _least_norm(self, learner: Learner, moments: Array, size: int) -> Array:
        xp, dim = self.xp, self.dim
        means = moments[:, :1, 1:] * (learner.bias / size)
        centred = moments[:, 1:, 1:] - moments[:, 1:, :1] * means
        values, vectors = xp.linalg.eigh(centred[:, :, :dim])
        noise = 4 * np.finfo(np.float64).eps * xp.trace(moments[:, 1:, 1:], axis1=1, axis2=2)[:, None]
        inverses = (values > noise) / xp.where(values > noise, values + size * learner.l2 / 2, 1)
        weights = vectors @ (inverses[:, :, None] * (vectors.swapaxes(1, 2) @ centred[:, :, dim:]))
        bias = means[:, :, dim:] - means[:, :, :dim] @ weights
        return xp.concatenate([bias, weights], axis=1).swapaxes(1, 2)
