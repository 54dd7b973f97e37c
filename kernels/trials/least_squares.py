"""Least squares at every size of every trial, from running sums of products.

Up to d examples it solves the dual system, whose solution is the one of least norm. Past d it solves
the normal equations. Systems that turn out singular, as on bits they can, use a pseudo-inverse.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kernels.learners.base import Learner
from kernels.online.rows import add_shifted, dot
from kernels.portable import Array, member, team, team_kernel, team_sync, teams
from kernels.problems.stream import Block, Stream

MAX_DIM = 5000
PANEL = 24
LEAST_PIVOT = 1e-10  # as a share of the diagonal entry that it began as

Sums = tuple[Array, Array, Array]  # of xᵀx, xᵀ(1, targets) and (1, targets)


@team_kernel
def eliminate(count: int, systems: Array, first: int, stop: int, solutions: Array) -> None:
    """Gaussian elimination among the rows `first` to `stop` of symmetric `systems` [T, n, n + r].

    It reads only the upper triangle. After the last row it solves for the r right-hand sides, into
    `solutions` [T, r, n], which start at zero.
    """
    n, width = systems.shape[1], systems.shape[2]
    for item in range(team(), count, teams()):
        rows = systems[item]
        for j in range(first, stop):
            inverse = -1.0 / rows[j, j]
            for i in range(j + 1, stop):
                add_shifted(rows[i], i, rows[j], i, rows[j, i] * inverse, width - i)
            team_sync()
        for side in range(width - n if stop == n else 0):
            x = solutions[item][side]
            for done in range(n):
                j = n - 1 - done
                value = (rows[j, n + side] - dot(rows[j], x, n)) / rows[j, j]
                if member() == 0:
                    x[j] = value
                team_sync()


class LeastSquares:
    """The fits of one stream's trials. Their moments are the sums of (1, x)ᵀ(1, x, targets)."""

    def __init__(self, stream: Stream, block_rows: int) -> None:
        self.stream, self.xp, self.dim = stream, stream.backend.xp, stream.dim
        self.units = stream.task.classes if stream.task.classes > 2 else 1
        self._block_rows = block_rows
        self._eliminate = stream.backend.bind(eliminate, real=np.float64)

    def fits(self, learners: Sequence[Learner], sizes: Sequence[int]) -> Iterator[list[Array]]:
        """For each size, every learner's rows [T, units, 1 + d] of a bias and weights."""
        few = [size for size in sizes if size <= self.dim]
        if few:
            head = self.stream.draw(0, few[-1])
            X, sides, products = head.X, self._sides(head), head.X @ head.X.swapaxes(1, 2)
            for size in few:
                sample = X[:, :size], sides[:, :size], products[:, :size, :size]
                yield [self._dual(learner, *sample) for learner in learners]
        sums: Any = [0, 0, 0]
        for block, start, stop, size in self.stream.pieces(sizes[len(few) :], self._block_rows):
            if start == 0:
                sides = self._sides(block)
            for place, more in enumerate(self._sums(block.X[:, start:stop], sides[:, start:stop])):
                sums[place] += more
            if size:
                yield [self._primal(learner, sums, size) for learner in learners]

    def _sides(self, block: Block) -> Array:
        """[T, rows, 1 + units]: a 1 and the targets."""
        sides, labels = self.xp.ones((*block.y.shape, 1 + self.units)), block.y[:, :, None]
        sides[:, :, 1:] = labels == self.xp.arange(self.units) if self.units > 1 else labels
        return sides

    def _sums(self, X: Array, sides: Array) -> Sums:
        return X.swapaxes(1, 2) @ X, X.swapaxes(1, 2) @ sides, self.xp.einsum("tri->ti", sides)

    def _moments(self, squares: Array, crossed: Array, totals: Array) -> Array:
        dim = self.dim
        moments = self.xp.empty((len(squares), 1 + dim, 1 + dim + self.units))
        moments[:, 0, 0], moments[:, 0, 1 + dim :] = totals[:, 0], totals[:, 1:]
        moments[:, 1:, 0] = moments[:, 0, 1 : 1 + dim] = crossed[:, :, 0]
        moments[:, 1:, 1 : 1 + dim], moments[:, 1:, 1 + dim :] = squares, crossed[:, :, 1:]
        return moments

    def _solve(self, systems: Array, ridge: float, unpenalised: int) -> tuple[Array, Array]:
        """The solutions [T, r, n], and the trials for which there are none. It overwrites `systems`."""
        count, n, width = systems.shape
        pivots = systems.reshape(count, -1)[:, :: width + 1]
        if ridge:
            pivots[:, unpenalised:] += ridge
        least, solutions = LEAST_PIVOT * pivots, self.xp.zeros((count, width - n, n))
        panel = n if n <= 3 * PANEL else PANEL
        for first in range(0, n, panel):
            stop = min(first + panel, n)
            if first:  # all the earlier rows act on a panel in one matrix product
                with np.errstate(all="ignore"):
                    factors = systems[:, :first, first:stop] / pivots[:, :first, None]
                    systems[:, first:stop, first:] -= factors.swapaxes(1, 2) @ systems[:, :first, first:]
            self._eliminate(count, systems, first, stop, solutions)
        singular = self.xp.flatnonzero(~(pivots > least).all(axis=1))
        solutions[singular] = 1
        return solutions, singular

    def _primal(self, learner: Learner, sums: Sums, size: int) -> Array:
        xp, skip = self.xp, int(not learner.bias)
        systems = (
            self._moments(*sums) if learner.bias else xp.concatenate([sums[0], sums[1][:, :, 1:]], axis=2)
        )
        solutions, singular = self._solve(xp.ascontiguousarray(systems), size * learner.l2 / 2, 1 - skip)
        rows = xp.zeros((len(systems), self.units, 1 + self.dim))
        rows[:, :, skip:] = solutions
        if len(singular):
            rows[singular] = self._least_norm(
                learner, self._moments(*(part[singular] for part in sums)), size
            )
        return rows

    def _dual(self, learner: Learner, X: Array, sides: Array, products: Array) -> Array:
        xp, size = self.xp, X.shape[1]
        systems = xp.ascontiguousarray(xp.concatenate([products, sides], axis=2))
        solutions, singular = self._solve(systems, size * learner.l2 / 2, 0)
        for_ones, duals = solutions[:, :1], solutions[:, 1:]
        bias = (learner.bias * duals.sum(axis=2) / for_ones.sum(axis=2))[
            :, :, None
        ]  # the duals then add up to 0
        rows = xp.concatenate([bias, (duals - bias * for_ones) @ X], axis=2)
        if len(singular):
            moments = self._moments(*self._sums(X[singular], sides[singular]))
            rows[singular] = self._least_norm(learner, moments, size)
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
