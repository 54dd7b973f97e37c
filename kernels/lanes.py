"""Portable code that handles several models at once, one in each lane of a vector.

State is kept in matrices with a column for each model. A work item is a tile of `LANES` adjacent
columns: one vector on a CPU, and one column, so one thread, on a GPU. What `load` returns can be
added, subtracted and multiplied, also with scalars. Anything else goes in a `@lanewise` function.
"""

import contextlib
import math
import platform
import types
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kernels.backends.base import Backend
from kernels.portable import Array, F, Index, Real, inline, primitive

LANES = 1  # `Layout.names` rebinds it, with the four functions that depend on it
VECTOR_BYTES = 64
TILE = VECTOR_BYTES // 4  # float32 numbers in a CPU's vector: work is best planned in multiples of it


def lanewise(function: F) -> F:
    """An inline function of scalars that also takes vectors, and is then applied in each lane."""
    vars(function)["is_lanewise"] = True
    return inline(function)


def in_lanes(rule: Any) -> Any:
    """A `@lanewise` copy of an inline function."""
    return lanewise(types.FunctionType(rule.__code__, rule.__globals__))


@inline
def load(matrix: Array, row: Index, column: Index) -> Real:
    return matrix[row, column]


@inline
def store(matrix: Array, row: Index, column: Index, value: Real) -> None:
    matrix[row, column] = value


@inline
def any_lane(value: Real) -> bool:
    """Whether any lane is not zero."""
    return value != 0


@inline
def lane_sum(value: Real) -> Real:
    return value


@inline
def add_to(matrix: Array, row: Index, column: Index, value: Real) -> None:
    store(matrix, row, column, load(matrix, row, column) + value)


@primitive(cpu="kernels.backends.cpu_lanes:prefetch")
def prefetch(array: Array, offset: Index) -> Index:
    """A hint that the element at this flat offset will be read soon. It may lie outside the array."""
    return offset


@contextlib.contextmanager
def subnormals_flushed(backend: Backend) -> Iterator[None]:
    """Treats subnormal numbers as zero in this thread, as a GPU does.

    Decaying weights and moments pass through them, and x86 cores then slow down a hundredfold.
    """
    if backend.kind != "cpu" or platform.machine() not in ("x86_64", "AMD64"):
        yield
        return
    from kernels.backends.cpu_lanes import swap_float_control

    swap = backend.bind(swap_float_control)
    before = swap(-1, 0x8040)
    try:
        yield
    finally:
        swap(0, before)


def aligned(xp: Any, shape: tuple[int, ...], dtype: Any, make: str = "empty") -> Array:
    """An array that starts on a cache line, as a GPU's always do. `make` is "empty" or "zeros"."""
    if xp is not np:
        return getattr(xp, make)(shape, dtype)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = getattr(np, make)(size + VECTOR_BYTES, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % VECTOR_BYTES)


@dataclass(frozen=True)
class Layout:
    """Where models lie in a matrix: unit u of model k is column u·width + k."""

    backend: Backend
    real: Any
    models: int
    units: int
    lanes: int

    @classmethod
    def of(cls, backend: Backend, real: Any, models: int, units: int, least: int = 1) -> Self:
        """Vectors are used on a CPU, from `least` models up."""
        has_vectors = backend.kind == "cpu" and models >= least
        return cls(backend, real, models, units, VECTOR_BYTES // real().itemsize if has_vectors else 1)

    def snug(self) -> Self:
        """With vectors of half the length, if one holds the models. Each length is compiled anew."""
        return replace(self, lanes=self.lanes // 2) if 2 * self.models <= self.lanes else self

    @cached_property
    def tiles(self) -> int:
        return -(-self.models // self.lanes)

    @cached_property
    def width(self) -> int:
        return self.tiles * self.lanes

    @cached_property
    def columns(self) -> int:
        return self.units * self.width

    @cached_property
    def names(self) -> dict[str, Any]:
        """For `Backend.bind`."""
        if self.lanes == 1:
            return {"real": self.real}
        from kernels.backends.cpu_lanes import vector_names

        return {"real": self.real, **vector_names(self.lanes)}

    def zeros(self, rows: int, dtype: Any = None) -> Array:
        """A matrix with these columns, and perhaps a few unused ones."""
        kind = np.dtype(dtype or self.real)
        if self.lanes == 1:
            return self.backend.xp.zeros((rows, self.columns), kind)
        # Rows an odd number of cache lines apart spread over all of the cache's sets.
        vectors = self.columns // self.lanes
        pitch = (vectors | 1 if vectors > 2 else vectors) * self.lanes
        return aligned(np, (rows, pitch), kind, "zeros")

    def row_block(self, rows: int, inputs: int) -> Array:
        """Zeros, in rows of at least `inputs` numbers that are a whole number of vectors."""
        return aligned(self.backend.xp, (rows, inputs + -inputs % self.lanes), self.real, "zeros")

    def per_model(self, table: np.ndarray, dtype: Any = None) -> Array:
        """A host table [rows, models] as a matrix. Spare lanes copy the last model, and behave no worse."""
        matrix = table[:, np.minimum(np.arange(self.width), self.models - 1)]
        with np.errstate(over="ignore"):
            return self.backend.xp.asarray(np.ascontiguousarray(matrix, dtype or self.real))

    def view(self, matrix: Array) -> Array:
        """The matrix as [rows, units, models]."""
        return matrix[:, : self.columns].reshape(len(matrix), self.units, self.width)[:, :, : self.models]

    def narrowed(self, models: int) -> Self:
        return replace(self, models=models)

    def select(self, matrix: Array, models: np.ndarray) -> Array:
        """A matrix, in the layout for so many models, with just these. Spare lanes copy the last."""
        narrow = self.narrowed(len(models))
        padded = models[np.minimum(np.arange(narrow.width), len(models) - 1)]
        columns = (np.arange(self.units)[:, None] * self.width + padded).ravel()
        result = narrow.zeros(len(matrix), matrix.dtype)
        result[:, : narrow.columns] = matrix.take(self.backend.xp.asarray(columns), axis=1)
        return result
