"""A labelled data set, and its copies on each device."""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kernels.backends.base import Backend
from kernels.errors import InputError
from kernels.learners import Task
from kernels.portable import Array

T = TypeVar("T")
MAX_NONZEROS = 2**32 - 1


class SparseRows(NamedTuple):
    """CSR. Positions are unsigned, which spares Numba a test for negative indices."""

    starts: Array
    indices: Array
    values: Array


class Examples:
    """`X` is a float64 array or a SciPy CSR matrix, and `y` a class index or, with 0 classes, a number.

    `weights` has mean 1. It scales each row's loss and updates.
    """

    def __init__(self, X: Any, y: np.ndarray, classes: int, weights: np.ndarray | None = None) -> None:
        self.is_sparse = not isinstance(X, np.ndarray)
        if self.is_sparse:
            X = X.tocsr()
            if not X.has_canonical_format:
                X = X.copy()
                X.sum_duplicates()
        self.X, self.y, self.classes, self.weights = X, np.asarray(y, np.float64), classes, weights
        self.rows, self.inputs = (int(size) for size in X.shape)
        self.entries = int(X.nnz if self.is_sparse else X.size)
        self._copies: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Examples, (self.X, self.y, self.classes, self.weights)

    @property
    def stored(self) -> np.ndarray:
        """The entries that X holds."""
        return self.X.data if self.is_sparse else self.X

    @functools.cached_property
    def is_binary(self) -> bool:
        return bool(((self.stored == 0) | (self.stored == 1)).all())

    def task(self, with_norm: bool = True) -> Task:
        """The norm costs a pass over X, and is NaN if it is not asked for."""
        return self.cached("task", self._task) if with_norm else Task(self.inputs, self.classes, np.nan)

    def _task(self) -> Task:
        flat = self.stored.ravel(order="K")
        return Task(self.inputs, self.classes, float(np.einsum("i,i", flat, flat)) / max(self.rows, 1))

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, computed once for all the threads that share these examples."""
        with self._lock:
            if key not in self._copies:
                self._copies[key] = make()
            return self._copies[key]

    def dense_on(self, backend: Backend, real: Any) -> Array:
        return self.cached(("dense", backend, real), lambda: _upload(backend, self.X, real))

    def sparse_on(self, backend: Backend, real: Any) -> SparseRows:
        return self.cached(("sparse", backend, real), lambda: upload_rows(backend, self.X, real))

    def targets_on(self, backend: Backend, real: Any) -> Array:
        """Each row's label and weight, side by side so that one fetch brings both."""

        def make() -> Array:
            weights = np.ones(self.rows) if self.weights is None else self.weights
            return _upload(backend, np.column_stack([self.y, weights]), real)

        return self.cached(("targets", backend, real), make)


def upload_rows(backend: Backend, X: Any, real: Any) -> SparseRows:
    """The non-zeros of a dense or sparse matrix, on the device."""
    if isinstance(X, np.ndarray):
        is_set = X != 0
        starts = np.concatenate([[0], np.count_nonzero(is_set, axis=1).cumsum()])
        indices, values = np.broadcast_to(np.arange(X.shape[1], dtype=np.uint32), X.shape)[is_set], X[is_set]
    else:
        starts, indices, values = X.indptr, X.indices, X.data
    if len(values) > MAX_NONZEROS:
        raise InputError(f"The data has more than {MAX_NONZEROS:,} non-zero entries: use fewer rows.")
    return SparseRows(
        _upload(backend, starts, np.uint32),
        _upload(backend, indices, np.uint32),
        _upload(backend, values, real),
    )


def _upload(backend: Backend, array: np.ndarray, dtype: Any) -> Array:
    """Always writable: Numba would compile its kernels again for a read-only array."""
    with np.errstate(over="ignore"):  # what the type cannot hold makes the models diverge
        return backend.xp.asarray(np.require(array, dtype, ["C", "W", "A"]))
