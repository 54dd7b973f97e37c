"""A labelled data set, and its copies on each device."""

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
        return self.cached(
            ("sparse", backend, real), lambda: upload_rows(backend, compressed_rows(self.X), real)
        )

    def targets_on(self, backend: Backend, real: Any) -> Array:
        """Each row's label and weight, side by side so that one fetch brings both."""

        def make() -> Array:
            weights = np.ones(self.rows) if self.weights is None else self.weights
            return _upload(backend, np.column_stack([self.y, weights]), real)

        return self.cached(("targets", backend, real), make)


def compressed_rows(X: Any) -> SparseRows:
    """What a sparse matrix stores, or the non-zeros of a dense one, on the host."""
    if not isinstance(X, np.ndarray):
        return SparseRows(X.indptr, X.indices, X.data)
    places = np.flatnonzero(X != 0)
    firsts = np.arange(len(X) + 1) * X.shape[1]
    starts = places.searchsorted(firsts)
    return SparseRows(starts, places - firsts[:-1].repeat(np.diff(starts)), X.take(places))


def upload_rows(backend: Backend, rows: SparseRows, real: Any) -> SparseRows:
    if len(rows.values) > MAX_NONZEROS:
        raise InputError(f"The data has more than {MAX_NONZEROS:,} non-zero entries: use fewer rows.")
    return SparseRows(
        *(_upload(backend, *pair) for pair in zip(rows, (np.uint32, np.uint32, real), strict=True))
    )


def _upload(backend: Backend, array: np.ndarray, dtype: Any) -> Array:
    """Always writable: Numba would compile its kernels again for a read-only array."""
    with np.errstate(over="ignore"):  # what the type cannot hold makes the models diverge
        return backend.xp.asarray(np.require(array, dtype, ["C", "W", "A"]))
