"""Replays training in steps small enough to look at."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernels.fit.orders import epoch_order
from kernels.online import Models
from pipeline.trace.lesson import Lesson


class Model(NamedTuple):
    weights: np.ndarray  # [units, d]
    bias: np.ndarray  # [units]


@dataclass(frozen=True)
class Step:
    """One example, or one batch, and what it did to the model."""

    number: int
    epoch: int
    rows: np.ndarray
    X: np.ndarray
    y: np.ndarray
    before: Model
    after: Model
    mistakes: int  # so far
    updated: bool


def steps(lesson: Lesson, epochs: int, seed: int, dtype: str) -> Iterator[Step]:
    """The order is that of a sweep with the same seed and rows."""
    learner, examples = lesson.learner, lesson.examples
    X = examples.X if isinstance(examples.X, np.ndarray) else examples.X.toarray()
    count, batch = len(X), learner.batch_size or len(X)
    inputs, labels = X.astype(dtype), examples.y.astype(dtype)
    weights = None if examples.weights is None else examples.weights.astype(dtype)
    models = Models(learner, examples.task(), dtype=dtype, rows=count)
    model, updates, numbers = _current(models), 0, itertools.count(1)
    for epoch in range(epochs):
        order = epoch_order(seed, epoch, count) if learner.shuffle else np.arange(count)
        for start in range(0, count, batch):
            rows = order[start : start + batch]
            models.learn(inputs, labels, start, start + len(rows), order=order, weights=weights)
            if start + batch >= count:
                models.end_pass()
            before, model = model, _current(models)
            updated = models.updates[0] > updates or not all(map(np.array_equal, before, model))
            updates, mistakes = int(models.updates[0]), int(models.mistakes[0])
            yield Step(
                next(numbers), epoch + 1, rows, X[rows], examples.y[rows], before, model, mistakes, updated
            )


def _current(models: Models) -> Model:
    """Softmax on two classes is shown as it is returned: as the difference of its units."""
    parts = (part[0] for part in models.current())
    return Model(*(np.diff(part, axis=0) if len(part) == 2 else part.copy() for part in parts))
