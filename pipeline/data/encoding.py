"""From inputs to unscaled features: filled numbers, then bins for Winnow, then one feature a category."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kernels.errors import InputError
from pipeline.data.inputs import (
    Inputs,
    binary_columns,
    compressed,
    dense,
    entries,
    full_columns,
    is_sparse,
    should_be_sparse,
)
from pipeline.data.options import DataOptions
from pipeline.data.schema import Schema
from pipeline.data.spelling import positions_in

_WORTH_COMPACTING = 0.9  # share of a sparse matrix's columns in use


@dataclass(frozen=True, eq=False)
class Encoding:
    """Fitted on training rows. A model is saved with it, so it holds only arrays and plain values."""

    width: int  # the numeric columns that have a place in the saved weights
    used: np.ndarray | None  # those that training saw, if the others are left out until then
    fill: np.ndarray  # for the missing numbers of each used column
    binned: np.ndarray  # numeric columns that become bins
    edges: np.ndarray  # [binned, bins − 1], padded with infinity; a bin includes its upper edge
    as_bits: bool  # the other numbers become 1 when positive
    levels: Sequence[Sequence[str]]
    ignore_case: bool
    sparse_numbers: bool
    sparse: bool

    @classmethod
    def fit(cls, train: Inputs, options: DataOptions, bits: bool = False) -> "Encoding":
        numbers, used = train.numbers, None
        width = numbers.shape[1]
        if is_sparse(numbers) and not bits:  # Winnow's unused weights are 1, and count in its threshold
            is_used = np.zeros(width, bool)
            is_used[numbers.indices] = True
            if 0 < np.count_nonzero(is_used) < _WORTH_COMPACTING * width:
                used = np.flatnonzero(is_used)
                numbers = _columns(numbers, used)
        as_zeros = getattr(options, "missing", "fill") == "zero"
        fill = np.zeros(numbers.shape[1]) if as_zeros else _means(numbers, train.has_missing_numbers)
        binned, edges = np.empty(0, np.intp), np.empty((0, 0))
        if bits and options.bins:
            binary = binary_columns(numbers)
            fill[binary] = np.round(fill[binary])
            binned = np.flatnonzero(~binary & full_columns(numbers))
            edges = _edges(_filled(dense(numbers[:, binned]), fill[binned]), options.bins)
        elif bits and (np.any(entries(numbers) < 0) or np.any(entries(numbers) > 1)):
            raise InputError(
                "Winnow needs inputs from 0 to 1, and data.bins=0 keeps others: set data.bins=4."
            )
        levels = [
            [
                names[code]
                for code in np.flatnonzero(np.bincount(codes)).tolist()
                if names[code] or not as_zeros
            ]
            for names, codes in zip(train.levels, train.codes.T, strict=True)
        ]
        features = width - len(binned) + np.isfinite(edges).sum() + len(binned) + sum(map(len, levels))
        return cls(
            width=width - len(binned),
            used=used,
            fill=fill,
            binned=binned,
            edges=edges,
            as_bits=bits and options.bins > 0,
            levels=levels,
            ignore_case=getattr(options, "letter_case", None) != "keep",
            sparse_numbers=is_sparse(numbers),
            sparse=is_sparse(numbers) or bool(should_be_sparse(width + len(levels), 1, features)),
        )

    @cached_property
    def plain(self) -> np.ndarray:
        """The numeric columns that stay numbers."""
        if self.used is not None:
            return self.used
        return np.delete(np.arange(self.width + len(self.binned)), self.binned)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each binned or categorical column's features start, after the numbers; then their end."""
        return np.cumsum([0, *(np.isfinite(self.edges).sum(axis=1) + 1), *map(len, self.levels)])

    @property
    def features(self) -> int:
        """The width of the saved weights."""
        return self.width + int(self.starts[-1])

    @cached_property
    def slots(self) -> np.ndarray | slice:
        """The place of each of `apply`'s columns in the saved weights."""
        if self.used is None:
            return slice(None)
        return np.concatenate([self.used, np.arange(self.width, self.features)])

    def apply(self, inputs: Inputs) -> Any:
        """The features, as an array or CSR. They may share memory with `inputs`, but never change it."""
        numbers = self.numbers(inputs)
        codes = [self._level_codes(inputs, column)[own] for column, own in enumerate(inputs.codes.T)]
        if len(self.binned):
            values = dense(numbers[:, self.binned])
            bins = np.zeros(values.shape, np.int32)
            for edge in self.edges.T:
                bins += values > edge
            codes[:0] = bins.T
            numbers = numbers[:, self.plain]
        if self.as_bits:
            numbers = (numbers > 0).astype(np.float64)
        return self._joined(numbers, np.stack(codes, axis=1)) if codes else numbers

    def numbers(self, inputs: Inputs) -> Any:
        """The numeric columns in use, without gaps."""
        numbers = inputs.numbers
        if is_sparse(numbers) != self.sparse_numbers:
            numbers = compressed(numbers) if self.sparse_numbers else dense(numbers)
        if self.used is not None:
            numbers = _columns(numbers, self.used)
        return _filled(numbers, self.fill) if inputs.has_missing_numbers else numbers

    def unseen(self, inputs: Inputs, column: int) -> list[str]:
        """The categories of a column that training never saw."""
        pairs = zip(inputs.levels[column], self._level_codes(inputs, column), strict=True)
        return [level for level, code in pairs if level and code < 0]

    def _level_codes(self, inputs: Inputs, column: int) -> np.ndarray:
        """Training's code for each of the column's levels, or −1."""
        return np.array(positions_in(self.levels[column], inputs.levels[column], self.ignore_case), np.int32)

    def _joined(self, numbers: Any, codes: np.ndarray) -> Any:
        rows, width = numbers.shape
        is_known = codes >= 0
        columns = codes + self.starts[:-1]
        if not self.sparse:
            features = np.zeros((rows, width + self.starts[-1]))
            features[:, :width] = numbers
            columns += np.arange(width, features.size + width, features.shape[1])[:, None]
            features.reshape(-1)[columns if is_known.all() else columns[is_known]] = 1
            return features
        from scipy import sparse

        columns = columns[is_known]
        parts = (np.ones(len(columns)), columns, np.append(0, np.cumsum(is_known.sum(axis=1))))
        return sparse.hstack([compressed(numbers), sparse.csr_matrix(parts, (rows, self.starts[-1]))], "csr")


class FeatureNames(Sequence[str]):
    """A name for each saved weight, made when asked for: there may be millions."""

    def __init__(self, encoding: Encoding, schema: Schema) -> None:
        self.encoding, self.schema = encoding, schema

    def __len__(self) -> int:
        return self.encoding.features

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[at] for at in index]
        encoding, schema = self.encoding, self.schema
        numeric = schema.numeric_positions()
        if index < encoding.width:
            return schema.name_of(numeric[encoding.plain[index] if len(encoding.binned) else index])
        column = int(np.searchsorted(encoding.starts, index - encoding.width, "right")) - 1
        code = index - encoding.width - encoding.starts[column]
        if column >= len(encoding.binned):
            column -= len(encoding.binned)
            return f"{schema.name_of(schema.categorical[column])}={encoding.levels[column][code] or '?'}"
        low, high = np.concatenate([[-np.inf], encoding.edges[column], [np.inf]])[code : code + 2]
        name = schema.name_of(numeric[encoding.binned[column]])
        return (f"{low:.6g} < " if low > -np.inf else "") + name + (f" ≤ {high:.6g}" if high < np.inf else "")


def _columns(matrix: Any, used: np.ndarray) -> Any:
    """`matrix[:, used]` for CSR and rising `used`, in one pass."""
    place = np.full(matrix.shape[1], -1, matrix.indices.dtype)
    place[used] = np.arange(len(used))
    indices = place[matrix.indices]
    parts = (matrix.data, indices, matrix.indptr)
    if len(kept := np.flatnonzero(indices >= 0)) < len(indices):
        parts = (matrix.data[kept], indices[kept], np.searchsorted(kept, matrix.indptr))
    return type(matrix)(parts, (matrix.shape[0], len(used)))


def _means(numbers: Any, has_missing: bool) -> np.ndarray:
    """Of the values that are present; 0 where there are none."""
    rows, width = numbers.shape
    values, present = entries(numbers), rows
    if has_missing:
        gaps = np.isnan(values)
        values = np.where(gaps, 0, values)
        present -= (
            np.bincount(numbers.indices[gaps], minlength=width) if is_sparse(numbers) else gaps.sum(axis=0)
        )
    sums = np.bincount(numbers.indices, values, width) if is_sparse(numbers) else values.sum(axis=0)
    return sums / np.maximum(present, 1)


def _filled(numbers: Any, fill: np.ndarray) -> Any:
    if not is_sparse(numbers):
        return np.where(np.isnan(numbers), fill, numbers)
    values = np.where(np.isnan(numbers.data), fill[numbers.indices], numbers.data)
    return type(numbers)((values, numbers.indices, numbers.indptr), numbers.shape)


def _edges(values: np.ndarray, bins: int) -> np.ndarray:
    """Distinct quantiles below each column's maximum. A column of few values gets a bin for each."""
    edges = np.full((values.shape[1], bins - 1), np.inf)
    for column, ordered in enumerate(np.sort(values.T, axis=1)):
        cuts = ordered[:-1][ordered[:-1] < ordered[1:]]
        if len(cuts) >= bins:
            quantiles = ordered[(np.arange(1, bins) * len(ordered) - 1) // bins]
            cuts = np.unique(np.minimum(quantiles, cuts[-1]))
        edges[column, : len(cuts)] = cuts
    return edges
