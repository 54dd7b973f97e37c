"""Least squares in float64, for any number of ridge penalties at once.

One decomposition serves every penalty. It comes from the Gram matrix where that loses nothing that
matters, and from a QR or singular value decomposition otherwise. Sparse data too large for either is
solved by conjugate gradients.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernels.backends.base import Backend
from kernels.fit.examples import Examples
from kernels.fit.result import CLOSED_FORM, EPOCH_LIMIT, NOT_FINITE, Fit
from kernels.fit.scoring import add_transposed, score_blocks
from kernels.lanes import Layout
from kernels.learners import Learner
from kernels.linalg import is_significant, normalised, singular_values
from kernels.portable import Array

EPSILON = np.finfo(np.float64).eps
GRAM_CONDITION = 1e5  # which leaves eleven digits
PIECE_ENTRIES = 2**17
MAX_DENSE_WORK = 2e10  # rows × inputs × the smaller of them, for sparse data
MAX_DENSE_ENTRIES = 5e7
TOLERANCE = 1e-14
MAX_ITERATIONS = 20_000


def is_iterative(examples: Examples) -> bool:
    rows, inputs = examples.rows, examples.inputs
    is_large = (
        rows * inputs * min(rows, inputs) > MAX_DENSE_WORK or MAX_DENSE_ENTRIES < rows * inputs > rows**2
    )
    return examples.is_sparse and is_large


class _Problem:
    """The rows, centred if there is a bias, and scaled by the roots of their weights."""

    def __init__(self, examples: Examples, has_bias: bool, backend: Backend) -> None:
        self.examples, self.has_bias, self.backend, self.xp = examples, has_bias, backend, backend.xp
        y, mass = (
            examples.y[:, None],
            np.ones(examples.rows) if examples.weights is None else examples.weights,
        )
        Y = (y == np.arange(examples.classes)).astype(np.float64) if examples.classes > 2 else y
        share = mass / mass.sum() * has_bias
        self.x_mean, self.y_mean, self.roots = map(
            self.xp.asarray, (share @ examples.X, share @ Y, np.sqrt(mass))
        )
        self.Y = self.roots[:, None] * (self.xp.asarray(Y) - self.y_mean)
        self.noise = EPSILON**2 * examples.rows * (self.x_mean @ self.x_mean)  # what centring leaves, squared

    def rows(self, which: slice) -> Array:
        examples = self.examples
        if examples.is_sparse:
            X = self.xp.asarray(examples.X[which].toarray()) - self.x_mean
        else:
            X = examples.dense_on(self.backend, np.float64)[which] - self.x_mean
        return X if examples.weights is None else self.roots[which, None] * X

    def pieces(self) -> Iterator[slice]:
        step = max(4 * self.examples.inputs, PIECE_ENTRIES // (self.examples.inputs + 1))
        return (slice(start, start + step) for start in range(0, self.examples.rows, step))


@dataclass
class _Spectrum:
    """w = directions · pulls/(squares + ridge), or `exact` where there is no ridge."""

    directions: Array  # [inputs, rank]
    pulls: Array  # [rank, units]
    squares: Array  # [rank]
    exact: Array = None

    def weights(self, ridges: Array) -> Array:
        """[inputs, units, models]"""
        shares = self.pulls[:, :, None] / (self.squares[:, None, None] + ridges)
        weights = self.directions @ shares.reshape(len(shares), self.pulls.shape[1] * len(ridges))
        weights = weights.reshape(len(weights), *shares.shape[1:])
        return weights if self.exact is None else np.where(ridges == 0, self.exact[:, :, None], weights)


def _from_singular_values(X: Array, Y: Array, problem: _Problem) -> _Spectrum:
    left, values, right = np.linalg.svd(X, full_matrices=False)
    is_real = is_significant(values, problem.examples.X.shape) & (values**2 > EPSILON * problem.noise)
    rank = int(is_real.sum())
    return _Spectrum(right[:rank].T, values[:rank, None] * (left[:, :rank].T @ Y), values[:rank] ** 2)


def _is_well_conditioned(squares: Array, problem: _Problem) -> bool:
    return bool((squares[0] * GRAM_CONDITION > squares[-1]) & (squares[0] * EPSILON > problem.noise))


def _tall_spectrum(problem: _Problem) -> _Spectrum:
    shape = rows, inputs = problem.examples.X.shape
    gram, pulls = 0, 0
    for which in problem.pieces():
        X = problem.rows(which)
        gram, pulls = gram + X.T @ X, pulls + X.T @ problem.Y[which]
    squares, directions = np.linalg.eigh(gram)
    if _is_well_conditioned(squares, problem):
        return _Spectrum(directions, directions.T @ pulls, squares)
    # A leading column for the bias takes out what rounding left of the means.
    lead = int(problem.has_bias)
    triangle = problem.xp.zeros((0, lead + inputs + problem.Y.shape[1]))
    for which in problem.pieces():
        piece = np.concatenate(
            [problem.roots[which, None][:, :lead], problem.rows(which), problem.Y[which]], axis=1
        )
        triangle = np.linalg.qr(np.concatenate([triangle, piece]), mode="r")
    R, Y = (
        triangle[lead : lead + inputs, lead : lead + inputs],
        triangle[lead : lead + inputs, lead + inputs :],
    )
    spectrum = _from_singular_values(R, Y, problem)
    # Columns in very different units only look dependent, and the triangle solves them accurately.
    # A constant column is left with rounding alone once it is centred, so its mean counts in its length.
    lengths = np.sqrt((R * R).sum(axis=0) + rows * problem.x_mean**2)
    if (lengths > 0).all() and singular_values(R / lengths)[-1] > max(shape) * EPSILON:
        spectrum.exact = np.linalg.solve(R, Y)
    return spectrum


def _wide_spectrum(problem: _Problem) -> _Spectrum:
    X, unit = problem.rows(slice(None)), normalised(problem.roots) * problem.has_bias
    gram = X @ X.T
    # This fills the direction that centring emptied, of which Y has none.
    squares, vectors = np.linalg.eigh(gram + np.outer(unit, unit) * (gram.trace() / len(X)))
    if _is_well_conditioned(squares, problem):
        return _Spectrum(X.T @ vectors, vectors.T @ problem.Y, squares)
    return _from_singular_values(X - np.outer(unit, unit @ X), problem.Y, problem)


def _conjugate_gradients(problem: _Problem, ridges: Array) -> tuple[Array, Array]:
    """The weights, and which converged. From zero they stay in the rows' span, so their norm is least."""
    examples, xp = problem.examples, problem.xp
    layout = Layout.of(problem.backend, np.float64, len(ridges), problem.Y.shape[1], least=2)
    roots, x_mean = problem.roots[:, None, None], problem.x_mean
    heading_matrix, slope_matrix = layout.zeros(examples.inputs + 1), layout.zeros(examples.inputs + 1)
    rows_matrix = layout.zeros(examples.rows)
    heading, slope, per_row = (
        layout.view(heading_matrix)[:-1],
        layout.view(slope_matrix)[:-1],
        layout.view(rows_matrix),
    )

    def squared(values: Array) -> Array:
        return np.einsum("juk,juk->uk", values, values)

    weights = xp.zeros(heading.shape)
    residual = problem.Y[:, :, None] + xp.zeros(len(ridges))
    size: Any = None
    for _ in range(MAX_ITERATIONS):
        # The residual has mean 0 where there is a bias, so this product needs no centring.
        per_row[...] = roots * residual
        xp.multiply(weights, -ridges, out=slope)
        add_transposed(layout, slope_matrix, rows_matrix, examples, slice(0, examples.rows))
        last, size = size, squared(slope)
        if last is None:
            goal, last, is_open = TOLERANCE**2 * size, size, size > 0
        is_open &= size > goal
        if not is_open.any():
            break
        heading *= np.where(is_open, size / last, 0)
        heading += slope
        for rows, scores in score_blocks(layout, heading_matrix, examples):
            per_row[rows] = layout.view(scores)
        image = roots * (per_row - np.einsum("j,juk->uk", x_mean, heading))
        length = np.where(is_open, size / (squared(image) + ridges * squared(heading)), 0)
        weights += xp.multiply(heading, length, out=slope)
        residual -= length * image
    return weights, ~is_open.any(axis=0)


def solve(learners: Sequence[Learner], examples: Examples, backend: Backend) -> Fit:
    has_bias = learners[0].bias
    problem = examples.cached(("centred", has_bias, backend), lambda: _Problem(examples, has_bias, backend))
    ridges = backend.xp.asarray(np.array([learner.l2 * examples.rows / 2 for learner in learners]))
    result = Fit.blank(len(learners), examples.classes, examples.inputs, np.zeros(0, np.int64))
    result.reason[:], result.epochs[:] = CLOSED_FORM, 1
    if not np.isfinite(examples.task().squared_norm):
        weights = backend.xp.full((examples.inputs, problem.Y.shape[1], len(learners)), np.nan)
    elif is_iterative(examples):
        weights, has_converged = _conjugate_gradients(problem, ridges)
        result.reason[~backend.to_host(has_converged)] = EPOCH_LIMIT
    else:
        decompose = _tall_spectrum if examples.rows > examples.inputs else _wide_spectrum
        weights = examples.cached(("spectrum", has_bias, backend), lambda: decompose(problem)).weights(ridges)
    result.weights[...] = backend.to_host(weights).T
    result.bias[...] = backend.to_host(
        problem.y_mean[:, None] - np.einsum("j,juk->uk", problem.x_mean, weights)
    ).T
    result.reason[~np.isfinite(result.bias).all(axis=1)] = NOT_FINITE
    return result
