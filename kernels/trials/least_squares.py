"""Least squares at every size of every trial, from running sums of products.

Up to d examples it solves the dual system, whose solution is the one of least norm. Past d it solves
the normal equations. Systems that turn out singular, as on bits they can, use a pseudo-inverse.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kernels.learners import Learner, saved_units
from kernels.portable import Array, member, members, team, team_kernel, teams
from kernels.problems.stream import Block, Stream
from kernels.trials.cholesky import Triangles, diagonal

MAX_DIM = 5000


@team_kernel
def lay_out(count: int, X: Array, y: Array, units: int, out: Array) -> None:
    """Each example as a row (x, 1, targets). Several classes have a target each."""
    dim = X.shape[2]
    for t in range(team(), count, teams()):
        inputs, labels, rows = X[t], y[t], out[t]
        for row in range(len(labels)):
            for j in range(member(), dim, members()):
                rows[np.uint64(row), np.uint64(j)] = inputs[np.uint64(row), np.uint64(j)]
        for row in range(member(), len(labels), members()):
            rows[row, dim], rows[row, dim + 1] = 1.0, labels[row]
        for unit in range(units if units > 1 else 0):
            for row in range(member(), len(labels), members()):
                rows[row, dim + 1 + unit] = 1.0 if labels[row] == np.float64(unit) else 0.0


class RunningFits:
    """The fits of one stream's trials. Their moments are the sums of (x, 1)ᵀ(x, 1, targets)."""

    def __init__(self, stream: Stream, block_rows: int) -> None:
        self.stream, self.xp, self.dim = stream, stream.backend.xp, stream.dim
        self.units = saved_units(stream.task.classes)
        self._block_rows, self._width = block_rows, self.dim + 1 + self.units
        self._triangles = Triangles(stream.backend)
        self._lay_out = stream.backend.bind(lay_out, real=np.float64)

    def fits(self, learners: Sequence[Learner], sizes: Sequence[int]) -> Iterator[list[Array]]:
        """For each size, every learner's rows [T, units, d + 1] of weights and a bias."""
        few = [size for size in sizes if size <= self.dim]
        if few:
            yield from self._duals(learners, few)
        if sizes[-1] > self.dim:
            yield from self._primals(learners, sizes[len(few) :])

    def _room(self, rows: int) -> Array:
        return self._triangles.zeros(self.stream.count, rows, self._width)

    def _filled(self, rows: Array, block: Block) -> Array:
        self._lay_out(len(rows), block.X, block.y, self.units, rows)
        return rows

    def _duals(self, learners: Sequence[Learner], sizes: Sequence[int]) -> Iterator[list[Array]]:
        block = self.stream.draw(0, sizes[-1])
        rows, products = self._filled(self._room(sizes[-1]), block), block.X @ block.X.swapaxes(1, 2)
        for size in sizes:
            sample = rows[:, :size, : self._width], products[:, :size, :size]
            yield [self._dual(learner, *sample) for learner in learners]

    def _primals(self, learners: Sequence[Learner], sizes: Sequence[int]) -> Iterator[list[Array]]:
        rows, moments, systems = map(
            self._room, (min(self._block_rows, sizes[-1]), self.dim + 1, self.dim + 1)
        )
        for block, start, stop, size in self.stream.pieces(sizes, self._block_rows):
            if start == 0:
                self._filled(rows, block)
            self._triangles.add_products(moments, self._width, rows, start, stop)
            if size:
                yield [self._primal(learner, moments, systems, size) for learner in learners]

    def _primal(self, learner: Learner, moments: Array, systems: Array, size: int) -> Array:
        dim = self.dim
        systems[...] = moments
        if not learner.bias:  # its equation becomes size·bias = 0
            systems[:, :dim, dim] = systems[:, dim, dim + 1 :] = 0
        if learner.l2:
            diagonal(systems, dim)[...] += size * learner.l2 / 2
        fits, singular = self._triangles.solve(systems, dim + 1, self.units)
        if len(singular):
            fits[singular] = self._least_norm(learner, moments[singular], size)
        return fits

    def _dual(self, learner: Learner, rows: Array, products: Array) -> Array:
        count, size, sides = len(rows), rows.shape[1], 1 + self.units
        systems = self._triangles.zeros(count, size, size + sides)
        systems[:, :size, :size], systems[:, :size, size : size + sides] = products, rows[:, :, self.dim :]
        if learner.l2:
            diagonal(systems, size)[...] += size * learner.l2 / 2
        solutions, singular = self._triangles.solve(systems, size, sides)
        for_ones, duals = solutions[:, :1], solutions[:, 1:]
        # With this bias the duals add up to 0.
        bias = learner.bias * duals.sum(axis=2, keepdims=True) / for_ones.sum(axis=2, keepdims=True)
        fits = self.xp.concatenate([(duals - bias * for_ones) @ rows[:, :, : self.dim], bias], axis=2)
        if len(singular):
            own = rows[singular]
            fits[singular] = self._least_norm(learner, own.swapaxes(1, 2) @ own, size)
        return fits

    def _least_norm(self, learner: Learner, moments: Array, size: int) -> Array:
        xp, dim, targets = self.xp, self.dim, slice(self.dim + 1, self._width)
        sums, squares = moments[:, :dim, dim, None], moments[:, :dim, :dim]
        share = learner.bias / size
        x_means, y_means = share * sums.swapaxes(1, 2), share * moments[:, dim, None, targets]
        values, vectors = xp.linalg.eigh(squares - sums * x_means, UPLO="U")
        noise = 4 * np.finfo(np.float64).eps * xp.trace(squares, axis1=1, axis2=2)[:, None]
        inverses = (values > noise) / xp.where(values > noise, values + size * learner.l2 / 2, 1)
        crossed = vectors.swapaxes(1, 2) @ (moments[:, :dim, targets] - sums * y_means)
        weights = vectors @ (inverses[:, :, None] * crossed)
        return xp.concatenate([weights, y_means - x_means @ weights], axis=1).swapaxes(1, 2)
