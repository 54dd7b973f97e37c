"""One repeat of one problem: its data set, its folds, and their prepared matrices."""

import functools
import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cachetools
import numpy as np

from kernels.fit import Examples
from kernels.problems.concepts import Concept
from pipeline import data
from pipeline.data import Dataset, Preparation, Split
from pipeline.data.options import DataOptions

Form = tuple[bool, bool]  # how a learner wants its inputs: see `Preparation.form`
REFIT = -1  # as a fold: every row but the test rows
_CACHE_BYTES = 2 << 30

# What can be rebuilt is kept only while it fits, so many problems, seeds and folds take bounded memory.
_cache: cachetools.LRUCache[Any, tuple[Any, int]] = cachetools.LRUCache(
    _CACHE_BYTES, getsizeof=lambda entry: min(entry[1], _CACHE_BYTES // 3)
)


@cachetools.cached(_cache, key=lambda key, build: key, condition=threading.Condition())
def _remembered(key: Any, build: Callable[[], tuple[Any, int]]) -> tuple[Any, int]:
    return build()


def forget_prepared() -> None:
    _remembered.cache_clear()


def _bytes_of(examples: Examples | None) -> int:
    """With room for the copy in the training type."""
    return 0 if examples is None else 16 * examples.X.size


@dataclass(frozen=True)
class Prepared:
    preparation: Preparation
    train: Examples
    validation: Examples | None


@dataclass(frozen=True)
class Splits:
    """What a worker is sent. A file's rows travel in it; generated rows are drawn where they are needed."""

    options: DataOptions
    concept: Concept | None
    file: Dataset | None
    folds: int
    test_seed: int  # a file keeps one set of test rows over all repeats, so that none is ever trained on
    seed: int

    @functools.cached_property
    def key(self) -> str:
        source: Any = self.options
        if self.file:  # a file is known by its contents, wherever it lies
            source = replace(source, **{key: None for key in ("path", "test_path") if hasattr(source, key)})
        identity = (source, self.concept, self.file and self.file.hash, self.folds, self.test_seed, self.seed)
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:24]

    @property
    def dataset(self) -> Dataset:
        def draw() -> tuple[Dataset, int]:
            drawn = data.load(self.options, self.concept, self.seed)
            return drawn, 8 * drawn.rows * getattr(self.options, "dim", 1)

        return self.file or _remembered((self.key, "dataset"), draw)[0]

    @property
    def split(self) -> Split:
        def cut() -> tuple[Split, int]:
            rows = data.split(self.dataset, self.options, self.test_seed, self.folds, self.seed)
            return rows, 8 * self.dataset.rows * (self.folds + 1)

        return _remembered((self.key, "split"), cut)[0]

    def rows(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on, and the rows to rank on."""
        return (self.split.refit_rows, np.empty(0, np.intp)) if fold == REFIT else self.split.folds[fold]

    def prepared(self, fold: int, form: Form) -> Prepared:
        def prepare() -> tuple[Prepared, int]:
            dataset, (train_rows, validation_rows) = self.dataset, self.rows(fold)
            preparation = Preparation.fit(dataset, train_rows, self.options, *form)
            train = preparation.examples(dataset, train_rows, training=True)
            validation = preparation.examples(dataset, validation_rows) if len(validation_rows) else None
            return Prepared(preparation, train, validation), _bytes_of(train) + _bytes_of(validation)

        return _remembered((self.key, fold, form), prepare)[0]
