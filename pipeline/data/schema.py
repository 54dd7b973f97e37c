"""Which of a file's columns are the inputs, and how to find them again in another file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernels.errors import InputError
from pipeline.data.inputs import Inputs, entries, is_sparse
from pipeline.data.spelling import listed, positions_in
from pipeline.data.table import Table

LARGEST = 1e150  # its square is still finite
_TILE_ROWS, _TILE_COLUMNS = 4000, 128  # transposed at once; rows of a power of two would collide in the cache


@dataclass(frozen=True)
class Schema:
    """Positions count the training file's columns, or its matrix's."""

    width: int
    names: Sequence[str] = ()  # empty when the columns have no names
    numeric: Sequence[int] | None = None  # None for all
    categorical: Sequence[int] = ()
    dates: Sequence[int] = ()  # among the numeric
    label: int | None = None  # None when it lies outside the matrix
    first_index: int | None = None  # of a LIBSVM file

    def name_of(self, position: int) -> str:
        return self.names[position] if self.names else f"x{position + (self.first_index or 0)}"

    def numeric_positions(self) -> Sequence[int]:
        return range(self.width) if self.numeric is None else self.numeric

    def input_positions(self) -> Sequence[int]:
        return (
            sorted([*self.numeric_positions(), *self.categorical])
            if self.categorical
            else self.numeric_positions()
        )

    def input_names(self) -> list[str]:
        return [self.names[position] for position in self.input_positions()] if self.names else []

    def locate(self, positions: Sequence[int], table: Table) -> Sequence[int]:
        """Where `table` has these columns: by name if both have names, and otherwise by their count."""
        names = table.matrix_names if table.matrix is not None else table.names and table.column_names()
        if self.names and names:
            wanted = [self.names[position] for position in positions]
            found = positions_in(names, wanted)
            if absent := [name for name, at in zip(wanted, found, strict=True) if at < 0]:
                raise InputError(
                    f"{table.source} lacks the column(s) {listed(absent)}; it has {listed(names)}. "
                    "Give it the training file's columns."
                )
            return found
        width = len(table.columns) if table.matrix is None else table.matrix.shape[1]
        while (
            table.matrix is None and width > self.width and table.columns[width - 1].null_count == table.rows
        ):
            width -= 1
        if width == self.width:
            return positions
        inputs = self.input_positions()
        if width == len(inputs) and set(positions) <= set(inputs):
            return np.searchsorted(inputs, positions).tolist()
        if self.label is not None and width == self.width - 1 and self.label not in positions:
            return [position - (position > self.label) for position in positions]
        if self.label is None and width == self.width + 1 and names and names[-1].lower() in ("y", "label"):
            return positions
        raise InputError(
            f"{table.source} has {width:,} column(s), which are matched by position since one of the files "
            f"has no column names. It needs the model's {len(inputs):,} input(s)"
            + (f", or all {self.width:,} columns of the training file." if self.width > len(inputs) else ".")
        )

    def inputs(self, tables: Sequence[Table], letter_case: str | None, notes: list[str]) -> Inputs:
        """The inputs of these files, one below the other."""
        from pipeline.data.column import categories

        blocks = [self._numbers(table) for table in tables]
        missing = [self._has_missing(block, table) for block, table in zip(blocks, tables, strict=True)]
        found = [self.columns(self.categorical, table) for table in tables] if self.categorical else []
        coded = [categories(parts, letter_case, notes) for parts in zip(*found, strict=True)]
        numbers = _stacked(blocks)
        codes = np.empty((numbers.shape[0], len(coded)), np.int32)
        for position, (column, _) in enumerate(coded):
            codes[:, position] = column
        return Inputs(numbers, codes, [levels for _, levels in coded], any(missing))

    def columns(self, positions: Sequence[int], table: Table) -> list[Any]:
        if table.matrix is not None:
            names = listed([self.name_of(position) for position in positions])
            raise InputError(
                f"{table.source} holds only a matrix of numbers, but {names} must be given as text."
            )
        return [table.column(at) for at in self.locate(positions, table)]

    def _numbers(self, table: Table) -> Any:
        positions = self.numeric_positions()
        if table.matrix is None:
            found = self.columns(positions, table)
            columns = [column.numbers() for column in found]
            for position, column in zip(positions, found, strict=True):
                if column.holds_dates() != (position in self.dates) and not column.is_empty():
                    kind = "dates such as 2024-01-31" if position in self.dates else "numbers, not dates"
                    raise InputError(
                        f"{table.source}: column '{column.name}' must hold {kind}, as in training."
                    )
            return _side_by_side(columns, table.rows)
        if table.is_indexed:
            return self._indexed(table)
        places = self.locate(positions, table)
        is_whole = isinstance(places, range) or list(places) == list(range(table.matrix.shape[1]))
        return table.matrix if is_whole else table.matrix[:, places]

    def _indexed(self, table: Table) -> Any:
        """A LIBSVM matrix on the training file's base. Features beyond its width were never learnt."""
        matrix = table.matrix
        starts_at_zero = bool(matrix.nnz) and matrix.indices.min() == 0
        base = int(not starts_at_zero) if self.first_index is None else self.first_index
        if base and starts_at_zero:
            raise InputError(
                f"{table.source} has the index 0, but the training file counts its features from 1: "
                "add 1 to every index."
            )
        width = self.width if self.label is None else len(self.input_positions())
        if matrix.shape[1] > width + base:
            matrix = matrix[:, : width + base]
        matrix = type(matrix)((matrix.data, matrix.indices - base, matrix.indptr), (table.rows, width))
        return matrix if self.numeric is None or self.label is not None else matrix[:, self.numeric]

    def _has_missing(self, numbers: Any, table: Table) -> bool:
        """Also refuses infinities."""
        values = entries(numbers).reshape(-1)
        with np.errstate(over="ignore", invalid="ignore"):
            if values @ values < LARGEST**2:
                return False
        too_large = np.abs(values) > LARGEST
        if too_large.any():
            at = int(np.argmax(too_large))
            row, column = cell_of(numbers, at)
            name = self.name_of(self.numeric_positions()[column])
            raise InputError(
                f"{table.source}, column '{name}', {table.place(row)}: "
                f"{values[at]:g} is {'infinite' if np.isinf(values[at]) else 'too large'}. Correct it, "
                "or leave it empty if it is missing."
            )
        return bool(np.isnan(values).any())


def cell_of(matrix: Any, entry: int) -> tuple[int, int]:
    """The row and column of a stored value."""
    if is_sparse(matrix):
        return int(np.searchsorted(matrix.indptr, entry, "right")) - 1, int(matrix.indices[entry])
    return divmod(entry, matrix.shape[1])


def _side_by_side(columns: list[np.ndarray], rows: int) -> np.ndarray:
    matrix = np.empty((rows, len(columns)))
    for top in range(0, rows, _TILE_ROWS):
        for left in range(0, len(columns), _TILE_COLUMNS):
            down, across = slice(top, top + _TILE_ROWS), slice(left, left + _TILE_COLUMNS)
            matrix[down, across] = np.array([column[down] for column in columns[across]]).T
    return matrix


def _stacked(blocks: list[Any]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if not any(map(is_sparse, blocks)):
        return np.concatenate(blocks)
    from scipy import sparse

    return sparse.vstack([sparse.csr_matrix(block) for block in blocks], "csr")
