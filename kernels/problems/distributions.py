"""Distributions of the inputs."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernels.errors import InputError
from kernels.options import Options, option
from kernels.random import Purpose, key_for, normals

MAX_DIM = 1_000_000
MAX_ROTATED_DIM = 5_000
MAX_ROWS_CELLS = 250_000_000
TICKETS = 2**52  # as many as a uniform draw can tell apart


@dataclass(frozen=True, kw_only=True)
class Distribution(Options):
    dim: int = option(20, "Number of inputs d.", low=1, high=MAX_DIM)


@dataclass(frozen=True, kw_only=True)
class Sphere(Distribution):
    """Uniform on the unit sphere."""

    name = "sphere"


@dataclass(frozen=True, kw_only=True)
class Gaussian(Distribution):
    """Normal, with mean zero."""

    name = "gaussian"

    condition: float = option(1.0, "Variances fall geometrically from 1 to 1/condition.", low=1, high=1e12)
    rotate: bool = option(False, "Turn the inputs by a random rotation, the same in every trial.")

    def deviations(self) -> np.ndarray:
        """The standard deviation along each principal axis."""
        return self.condition ** -np.linspace(0, 0.5, self.dim)

    def axes(self, seed: int) -> np.ndarray | None:
        """The principal axes as rows, or None where they are the coordinates."""
        return _rotation(self.dim, seed) if self.rotate else None


@functools.lru_cache(maxsize=2)
def _rotation(dim: int, seed: int) -> np.ndarray:
    q, r = np.linalg.qr(normals(key_for(seed, 0, Purpose.ROTATION), np.arange(dim), dim))
    return q * np.sign(np.diag(r))  # without the signs it would not be uniform


@dataclass(frozen=True, kw_only=True)
class Boolean(Distribution):
    """Independent bits."""

    name = "boolean"

    density: float | None = option(
        None, "Probability that a bit is 1. Automatic: the one that balances the labels.", above=0, below=1
    )


class Rows:
    """A data set as the distribution: examples are drawn from it with replacement.

    `y` is a class index, or the target where `classes` is 0. Sparse inputs are made dense.
    With `weights`, a row's chance is in proportion to its own.
    """

    name = "rows"

    def __init__(self, X: Any, y: np.ndarray, classes: int, weights: np.ndarray | None = None) -> None:
        if X.shape[0] * X.shape[1] > MAX_ROWS_CELLS:
            raise InputError(
                f"{X.shape[0]:,} rows of {X.shape[1]:,} features are too many to serve as a distribution "
                f"(the limit is {MAX_ROWS_CELLS:,} cells): use fewer rows, or drop columns with data.drop."
            )
        self.X = np.ascontiguousarray(X.toarray() if hasattr(X, "toarray") else X, dtype=np.float64)
        self.y = np.asarray(y, dtype=np.float64)
        self.classes = classes
        self.dim = self.X.shape[1]
        self.is_weighted = weights is not None
        self.masses = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        self._copies: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_copies": {}}

    @functools.cached_property
    def squared_norms(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.X, self.X)

    def on(self, backend: Any, real: Any = np.float64) -> tuple[Any, Any]:
        """X and y on a device, copied there once."""
        if (backend, real) not in self._copies:
            self._copies[backend, real] = tuple(backend.xp.asarray(a, dtype=real) for a in (self.X, self.y))
        return self._copies[backend, real]

    def ticket_ends(self, backend: Any) -> Any:
        """The rows share TICKETS by their masses. This is where each share but the last ends."""
        if backend not in self._copies:
            self._copies[backend] = backend.xp.asarray((self.masses.cumsum()[:-1] * TICKETS).astype(np.int64))
        return self._copies[backend]


Source = Distribution | Rows
