"""The examples of a batch of trials, a block at a time."""

import copy
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kernels.backends.base import Backend
from kernels.lanes import aligned
from kernels.learners import saved_units
from kernels.online.rows import WORD, words_for
from kernels.portable import Array
from kernels.problems import drawing, labelling
from kernels.problems.concepts import Concept
from kernels.problems.distributions import TICKETS, Boolean, Gaussian, Rows, Source, Sphere
from kernels.problems.problem import density_of, draw_targets, margin_of, task_of
from kernels.random import Purpose, key_for

SLAB_ROWS = 64
MOST_ROWS = {"cpu": 2**16, "cuda": 2**12}  # in a block, so that fewer trials need less memory


@dataclass
class Block:
    """Consecutive examples of every trial. Its arrays last until the stream's next block is drawn."""

    stream: "Stream"
    y: Array  # [T, rows]
    words: Array = None  # [T, rows, words], where the inputs are bits
    floats: Array = None

    @property
    def X(self) -> Array:
        """[T, rows, d]."""
        if self.floats is None:
            self.floats = self.stream.unpacked(self.words)
        return self.floats


class Stream:
    """Example i of a trial depends only on (seed, stream, trial, i), and not on how blocks are cut."""

    def __init__(
        self,
        distribution: Source,
        concept: Concept | None,
        trials: range,
        *,
        seed: int,
        stream: int,
        real: Any,
        backend: Backend,
    ) -> None:
        self.distribution, self.concept, self.trials = distribution, concept, trials
        self.seed, self.real, self.backend = seed, real, backend
        self.has_bits = isinstance(distribution, Boolean)
        self.task = task_of(distribution, concept, is_pac=True)
        self.dim, self.count = self.task.inputs, len(trials)
        self.targets = None if concept is None else draw_targets(distribution, concept, seed, stream, trials)
        self.shuffle_key = key_for(seed, stream, Purpose.SHUFFLE)
        self.input_key = key_for(seed, stream, Purpose.INPUTS)
        self._test_key = key_for(seed, stream, Purpose.TEST_INPUTS)
        self.label_key = key_for(seed, stream, Purpose.LABELS)
        self._is_clean = False
        self._buffers: dict[str, Array] = {}

    def draw(self, first: int, rows: int) -> Block:
        """Each trial's `rows` examples from the example `first`."""
        if isinstance(self.distribution, Rows):
            return self._resampled(self.distribution, first, rows)
        if self.has_bits:
            return self.labelled(self._bits(first, rows), first)
        X, scores = self._buffer("X", (self.count, rows, self.dim)), self._score_buffer(rows)
        self._draw_rows(X, scores, first)
        return Block(self, self._labels(scores, first), floats=self._shaped(X))

    def labelled(self, words: Array, first: int = 0) -> Block:
        """The block of these packed bits."""
        scores = self._score_buffer(words.shape[1])
        self._score_bits(words, scores)
        return Block(self, self._labels(scores, first), words)

    def pieces(self, sizes: Sequence[int], block_rows: int) -> Iterator[tuple[Block, int, int, int]]:
        """Runs of rows (block, start, stop) up to the last size, each with the size that it reaches, or 0."""
        seen = 0
        for size in sizes:
            while seen < size:
                start = seen % block_rows
                if start == 0:
                    block = self.draw(seen, min(block_rows, sizes[-1] - seen))
                stop = min(block_rows, start + size - seen)
                seen += stop - start
                yield block, start, stop, size if seen == size else 0

    def as_test_set(self) -> Self:
        """The same targets on other inputs, without noise, in float64."""
        test = copy.copy(self)
        test.real, test.input_key, test._is_clean, test._buffers = np.float64, self._test_key, True, {}
        return test

    def _score_buffer(self, rows: int) -> Array:
        return self._buffer("scores", (self.count, rows, saved_units(self.task.classes)))

    def _labels(self, scores: Array, first: int) -> Array:
        assert self.concept is not None
        y = self._buffer("y", scores.shape[:2])
        if self.label_rule:
            draw = self.backend.bind(labelling.draw_labels, real=self.real, label_of=self.label_rule)
            draw(self.count, scores, float(self.concept.noise), y, self.trials[0], first, *self.label_key)
        elif scores.shape[2] > 1:
            y[...] = scores.argmax(axis=2)
        else:
            y[...] = scores[:, :, 0] >= 0 if self.task.classes else scores[:, :, 0]
        return y

    @property
    def label_rule(self) -> Any:
        """The rule of `labelling` that draws the labels, or None where they are the clean target's."""
        assert self.concept is not None
        name = self.concept.labels
        if self._is_clean or (name in ("sign", "value") and not self.concept.noise):
            return None
        return labelling.RULES["logistic" if name == "softmax" and self.task.classes == 2 else name]

    def unpacked(self, words: Array) -> Array:
        X = self._buffer("X", (*words.shape[:2], self.dim))
        unpack = self.backend.bind(drawing.unpack_bits, real=self.real)
        unpack(X.size // self.dim, words.reshape(-1, words.shape[2]), X.reshape(-1, self.dim))
        return X

    def whitened(self, weights: Array) -> Array:
        """Float64 weights [..., d] that score the standard normals behind x as `weights` score x."""
        deviations, axes = self._shape
        if axes is not None:
            weights = weights @ axes.T
        return weights if deviations is None else weights * deviations

    @functools.cached_property
    def target(self) -> tuple[Array, Array]:
        """The targets' whitened weights and their biases, on the device."""
        assert self.targets is not None
        asarray = self.backend.xp.asarray
        return self.whitened(asarray(self.targets.weights)), asarray(self.targets.bias)

    @functools.cached_property
    def programs(self) -> tuple[Array, Array, Array, int]:
        """The Boolean targets' inputs, steps, cuts and start, on the device."""
        assert self.targets is not None and self.targets.programs is not None
        programs = self.targets.programs
        arrays = (np.ascontiguousarray(a) for a in (programs.inputs, programs.steps, programs.cut))
        inputs, steps, cut = map(self.backend.xp.asarray, arrays)
        return inputs, steps, cut, programs.start

    @functools.cached_property
    def _shape(self) -> tuple[Array, Array]:
        """An ill-conditioned or rotated Gaussian's deviations and axes, each None if not needed."""
        gaussian, asarray = self.distribution, self.backend.xp.asarray
        if not isinstance(gaussian, Gaussian):
            return None, None
        deviations = asarray(gaussian.deviations()) if gaussian.condition > 1 else None
        return deviations, asarray(gaussian.axes(self.seed)) if gaussian.rotate else None

    def _buffer(self, name: str, shape: tuple[int, ...], dtype: Any = None) -> Array:
        size = math.prod(shape)
        if name not in self._buffers or self._buffers[name].size < size:
            self._buffers[name] = aligned(self.backend.xp, (size,), dtype or self.real)
        return self._buffers[name][:size].reshape(shape)

    def _shaped(self, X: Array) -> Array:
        deviations, axes = self._shape
        if deviations is not None:
            X *= deviations.astype(self.real)
        return X if axes is None else X @ axes.astype(self.real, copy=False)

    def _bits(self, first: int, rows: int) -> Array:
        width = words_for(self.dim)
        words, scratch = (
            self._buffer(n, (self.count, rows * width), np.uint64) for n in ("words", "scratch")
        )
        every_bit = self._buffer("every_bit", (rows, width), np.uint64)
        every_bit.fill(np.uint64(2**WORD - 1))
        every_bit[:, -1] = np.uint64(2 ** (self.dim - WORD * (width - 1)) - 1)
        draw = self.backend.bind(drawing.draw_bits)
        place = (self.trials[0], first * width, *self.input_key)
        draw(self.count, words, scratch, every_bit.reshape(-1), *self._digits, *place)
        return words.reshape(self.count, rows, width)

    @functools.cached_property
    def _digits(self) -> tuple[np.uint64, int]:
        """The density's first 64 binary digits, and how many pairs of them reach the last 1."""
        digits = int(math.ldexp(density_of(self.distribution, self.concept) or 0, 64))
        return np.uint64(digits), (len(f"{digits:064b}".rstrip("0")) + 1) // 2

    def _score_bits(self, words: Array, scores: Array) -> None:
        if self._padded_weights is None:
            self.backend.bind(drawing.run_programs, real=self.real)(self.count, words, *self.programs, scores)
        else:
            score = self.backend.bind(drawing.score_bits, real=np.float64)
            score(self.count, words, self.dim, self._padded_weights, self.target[1], scores)

    @functools.cached_property
    def _padded_weights(self) -> Array:
        """None where a program is shorter than a dot product, or the only exact way."""
        assert self.targets is not None
        weights, programs = self.targets.weights, self.targets.programs
        if programs is not None:
            is_exact = self.targets.margin.all() and np.abs(weights).max() < 2.0**52 / self.dim
            if not is_exact or programs.inputs.shape[1] <= 4 + self.dim // 32:
                return None
        return self.backend.xp.asarray(np.pad(weights, ((0, 0), (0, 0), (0, -self.dim % WORD))))

    def _draw_rows(self, X: Array, scores: Array, first: int) -> None:
        margin = margin_of(self.concept)
        variant = {"ON_SPHERE": isinstance(self.distribution, Sphere), "WITH_MARGIN": margin > 0}
        draw = self.backend.bind(drawing.draw_rows, real=self.real, **variant)
        slab = SLAB_ROWS * max(1, SLAB_ROWS // self.dim)
        items = self.count * math.ceil(X.shape[1] / slab)
        target = (array.astype(self.real, order="C", copy=False) for array in self.target)
        place = self.trials[0], first, *self.input_key
        draw(items, slab, X, X.reshape(self.count, -1), *target, scores, self.real(margin), *place)

    def _resampled(self, population: Rows, first: int, rows: int) -> Block:
        indices = self._buffer("indices", (self.count, rows), np.int64)
        draw = self.backend.bind(drawing.draw_indices)
        choices = TICKETS if population.is_weighted else len(population.y)
        draw(indices.size, indices, choices, self.trials[0], first, *self.input_key)
        if population.is_weighted:
            indices = self.backend.xp.searchsorted(
                population.ticket_ends(self.backend), indices, side="right"
            )
        X, y = population.on(self.backend, self.real)
        return Block(self, y.take(indices), floats=X.take(indices, axis=0))
