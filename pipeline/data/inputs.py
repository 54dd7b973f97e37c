"""The inputs as read: numbers and categories, before anything is fitted to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# A table is sparse when it is at least this wide, and at most this share of it is not zero.
SPARSE_WIDTH = 64
SPARSE_SHARE = 0.1
BLOCK_CELLS = 1 << 16  # numbers that stay in the cache together


@dataclass(frozen=True)
class Inputs:
    numbers: Any  # float64 [rows, p], an array or CSR; NaN is missing
    codes: np.ndarray  # int32 [rows, q], into `levels`
    levels: Sequence[Sequence[str]]  # "" is missing, and comes first
    has_missing_numbers: bool = False

    @classmethod
    def of_numbers(cls, numbers: Any) -> "Inputs":
        return cls(numbers, np.empty((numbers.shape[0], 0), np.int32), [])

    def rows(self, rows: np.ndarray) -> "Inputs":
        numbers = self.numbers[rows] if is_sparse(self.numbers) else self.numbers.take(rows, axis=0)
        return Inputs(numbers, self.codes.take(rows, axis=0), self.levels, self.has_missing_numbers)

    def missing_cells(self) -> int:
        numbers = np.count_nonzero(np.isnan(entries(self.numbers))) if self.has_missing_numbers else 0
        gaps = [column for column, levels in enumerate(self.levels) if "" in levels]
        return int(numbers + np.count_nonzero(self.codes[:, gaps] == 0))


def is_sparse(matrix: Any) -> bool:
    return not isinstance(matrix, np.ndarray)


def entries(matrix: Any) -> np.ndarray:
    """The stored values, as a view."""
    return matrix.data if is_sparse(matrix) else matrix


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if is_sparse(matrix) else matrix


def compressed(matrix: Any) -> Any:
    from scipy import sparse

    return sparse.csr_matrix(matrix)


def should_be_sparse(nonzeros: int, rows: int, width: int) -> bool:
    return width >= SPARSE_WIDTH and nonzeros <= SPARSE_SHARE * rows * width


def stored_by_content(matrix: Any) -> Any:
    """Dense or CSR as its zeros decide, so that nothing later can depend on the file's format."""
    rows, width = matrix.shape
    if is_sparse(matrix):
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if not should_be_sparse(matrix.nnz, rows, width):
            return matrix.toarray()
        return type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)  # narrowest indices
    nonzeros = 0
    for block in row_blocks(rows, width):
        nonzeros += int(np.count_nonzero(matrix[block] != 0))
        if not should_be_sparse(nonzeros, rows, width):
            return matrix
    return compressed(matrix)


def row_blocks(rows: int, width: int) -> list[slice]:
    step = max(BLOCK_CELLS // max(width, 1), 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


def binary_columns(matrix: Any) -> np.ndarray:
    """Which columns hold only 0, 1 and missing values."""
    binary = np.ones(matrix.shape[1], bool)
    if is_sparse(matrix):
        binary[matrix.indices[_is_real(matrix.data)]] = False
        return binary
    for block in row_blocks(*matrix.shape):
        binary &= ~_is_real(matrix[block]).any(axis=0)
        if not binary.any():
            break
    return binary


def full_columns(matrix: Any) -> np.ndarray:
    """The columns that can be centred or binned without undoing the matrix's sparsity."""
    if is_sparse(matrix):
        return 2 * np.bincount(matrix.indices, minlength=matrix.shape[1]) > matrix.shape[0]
    return np.ones(matrix.shape[1], bool)


def _is_real(values: np.ndarray) -> np.ndarray:
    return (values != 0) & (values != 1) & (values == values)
