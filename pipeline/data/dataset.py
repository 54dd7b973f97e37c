"""A loaded data set: inputs and labels, with nothing fitted to them yet."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.data.inputs import Inputs, binary_columns, is_sparse
from pipeline.data.schema import Schema


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    inputs: Inputs
    y: np.ndarray  # float64: the class's index, or the target
    class_names: list[str]  # empty for regression
    label: str
    schema: Schema
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None  # a code for each row, but for those of a test file
    test_rows: int = 0  # how many of the last rows come from a test file
    is_generated: bool = False
    reading: dict[str, Any] = field(default_factory=dict)  # how its text was read, for `predict`
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def classes(self) -> int:
        """0 for regression."""
        return len(self.class_names)

    @property
    def features(self) -> int:
        """The numeric columns, and one for each category."""
        return self.inputs.numbers.shape[1] + sum(map(len, self.inputs.levels))

    @cached_property
    def class_counts(self) -> list[int]:
        return np.bincount(self.y.astype(np.intp), minlength=self.classes).tolist() if self.classes else []

    @cached_property
    def is_binary(self) -> bool:
        """Whether every input is 0 or 1."""
        return not self.inputs.has_missing_numbers and bool(binary_columns(self.inputs.numbers).all())

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the values that were read, so that it survives a change of name or format."""
        inputs = self.inputs
        shape = [inputs.numbers.shape, inputs.levels, self.class_names, self.test_rows]
        digest = hashlib.sha256(json.dumps(shape).encode())
        numbers = [inputs.numbers]
        if is_sparse(inputs.numbers):
            numbers = [inputs.numbers.data, inputs.numbers.indices, inputs.numbers.indptr]
        for array in (*numbers, inputs.codes, self.y, self.weights, self.groups):
            if array is not None:
                digest.update(np.ascontiguousarray(array).reshape(-1).data)
        return digest.hexdigest()

    def describe(self) -> dict[str, Any]:
        """The data summary, ready for JSON."""
        from pipeline.data.summary import summarise

        return summarise(self)
